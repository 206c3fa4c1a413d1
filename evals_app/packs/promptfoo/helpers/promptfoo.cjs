// Calls a check that was written for promptfoo, and reports its result to Tackroom.
const { readFileSync } = require("node:fs");
const { join } = require("node:path");
const { pathToFileURL } = require("node:url");

const MISSING = ["provider", "providerResponse", "test", "logProbs", "trace", "metadata"];

// `check` is a function, or the path of a file and the name of a function in it.
async function runCheck(check, options = {}) {
  // Only the result may go to stdout.
  console.log = console.info = console.debug = console.error;
  const { answer, inputs, messages } = JSON.parse(readFileSync(0, "utf8"));
  const call = Array.isArray(check) ? await load(...check) : check;
  const output = outputOf(answer, messages, options);
  let result;
  try {
    result = resultOf(await call(output, contextOf(inputs, messages, options)), options);
  } catch (error) {
    // promptfoo fails a check that throws, even a negated one.
    result = { pass: false, reason: String(error) };
  }
  process.stdout.write(JSON.stringify(result), () => process.exit(0));
}

async function load(path, name) {
  const exported = await import(pathToFileURL(join(__dirname, path)));
  const found = name ? exported[name] ?? exported.default?.[name] : exported.default?.default ?? exported.default;
  if (typeof found !== "function") throw new Error(`${path} exports no function ${name ?? "as its default"}`);
  return found;
}

function outputOf(answer, messages, options) {
  // The last message still has the white space around the answer.
  const last = messages.at(-1)?.content;
  const text = typeof last === "string" && last.trim() === answer ? last : answer;
  try {
    return options.parses_answer ? JSON.parse(text) : text;
  } catch {
    return text;
  }
}

function contextOf(inputs, messages, options) {
  const { code_vars: others = "{}", ...vars } = inputs;
  // Tackroom gives every case this topic unless it has its own.
  if (vars.topic === "User harness") delete vars.topic;
  const context = {
    vars: { ...vars, ...JSON.parse(others) },
    prompt: messages.findLast((message) => message.role === "user")?.content,
    config: options.config,
  };
  for (const name of MISSING) {
    Object.defineProperty(context, name, {
      get() {
        // Ending here makes the trial an error, whatever the check would do with the missing value.
        console.error(`Tackroom has no context.${name}. Write the check without it.`);
        process.exit(1);
      },
    });
  }
  return context;
}

function resultOf(returned, { threshold, negated = false }) {
  if (typeof returned === "boolean") return { pass: returned !== negated };
  if (Number.isFinite(returned)) {
    const pass = threshold === undefined ? returned > 0 : returned >= threshold;
    return withScore({ pass: pass !== negated, reason: `returned ${returned}` }, returned);
  }
  if (typeof returned?.pass !== "boolean" || !Number.isFinite(returned.score) || typeof returned.reason !== "string") {
    throw new Error("a check must return a boolean, a number, or all of { pass, score, reason }");
  }
  return withScore({ pass: returned.pass !== negated, reason: returned.reason }, returned.score);
}

// Tackroom's scores are from 0 to 1.
function withScore(result, score) {
  return score >= 0 && score <= 1 ? { ...result, score } : result;
}

module.exports = { runCheck };
