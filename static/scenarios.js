// The editor of a scenario. `on` comes from tackroom.js, and `keepDraft` from forms.js.
const scenario = document.getElementById("scenario");
const byId = (id) => document.getElementById(id);
const slotOf = (name) => [...scenario.querySelectorAll("[data-slot]")].find((slot) => slot.dataset.slot === name);
const askForProblems = () => htmx.trigger("#problems", "case-edited");

// A try's result, or the reason why it could not start, is about the case as it was then.
let hasEditedSinceTry = false;
function markEdited() {
  askForProblems();
  hasEditedSinceTry = true;
  scenario.querySelector(".tried[data-run='']")?.remove();
  byId("tried-earlier").hidden = !scenario.querySelector(".tried");
}
on("input", "#case-fields", (fields, { target }) => target.closest(".adder") || markEdited());
on("input", "#source", () => numberLines());
// On a slow connection, typing can begin before this script and htmx are ready.
addEventListener("load", () => {
  const texts = [...byId("case-fields").querySelectorAll("textarea")];
  if (texts.some((text) => text.value !== text.defaultValue)) askForProblems();
});
on("htmx:beforeRequest", "#try", () => {
  hasEditedSinceTry = false;
  byId("tried-earlier").hidden = true;
});
on("htmx:afterRequest", "#try", () => (byId("tried-earlier").hidden = !hasEditedSinceTry));

// Enter would press the form's first button. Beside an Add or Try it button, it presses that one.
on("keydown", "#scenario :is(input, select)", (control, event) => {
  if (event.key !== "Enter" || event.isComposing) return;
  event.preventDefault();
  control.closest(".adder, .try-fields, .savebar")?.querySelector("button").click();
});
// Arrow keys change a closed select at each step, so from the keyboard it waits for Enter.
on("change", ".adder select", (select) => usedKeyboard || !select.value || select.nextElementSibling.click());

// The server draws the fields again after each button. Text typed in that moment would be lost, so they wait.
let lastButton = null;
on("htmx:beforeRequest", "#case-fields", (fields, { target }) => {
  lastButton = target.value;
  fields.inert = true;
});
on("htmx:afterRequest", "#case-fields", (fields) => (fields.inert = false));
on("htmx:afterSettle", "#case-fields", (fields) => {
  if (lastButton?.startsWith("view ")) {
    askForProblems();
  } else {
    scenario.dataset.guard = "changed";
    markEdited();
  }
  if (scenario.dataset.guard === "changed") keepDraft(scenario);
  numberLines();
  const place = byId(fields.dataset.focus) ?? slotOf(fields.dataset.focus);
  if (place) focusIn(place);
});

// The kept fields may be those of other checks or of the other view, so the server draws the form that they fit.
on("draft-found", "#scenario", (form, { detail: fields }) => {
  const values = Object.fromEntries(fields.filter(([, value]) => value !== null));
  for (const control of form.querySelectorAll("[data-aside] [name]")) control.value = values[control.name] ?? "";
  for (const control of byId("case-fields").querySelectorAll("[name]")) control.disabled = true;
  htmx.ajax("POST", form.getAttribute("action"), { source: "#case-fields", values: { ...values, edit: "redraw" } });
});

function focusIn(place) {
  for (let details = place.closest("details"); details; details = details.parentElement.closest("details")) details.open = true;
  const controls = "input:not([type=hidden]), textarea, select";
  const candidates = place.matches(`${controls}, button`) ? [place] : [...place.querySelectorAll(controls), ...place.querySelectorAll("button")];
  candidates.find((control) => !control.closest("details:not([open])"))?.focus();
}

// The list of problems comes from the server. Each is repeated beside its field, or marked at its line.
function showProblems() {
  for (const note of scenario.querySelectorAll(".beside")) note.remove();
  for (const control of byId("case-fields").querySelectorAll("[aria-invalid]")) control.removeAttribute("aria-invalid");
  for (const problem of byId("problems").querySelectorAll("[data-for]")) {
    const note = problem.querySelector("p").cloneNode(true);
    note.className = `beside ${problem.className}`;
    slotOf(problem.dataset.for)?.append(note);
    if (problem.matches(".bad")) byId(problem.dataset.for)?.setAttribute("aria-invalid", "true");
  }
  const [errors, warnings] = [".bad", ".warn"].map((tone) => byId("problems").querySelectorAll(`li${tone}`).length);
  const [count, noun, tone] = errors ? [errors, "error", "bad"] : [warnings, "warning", "warn"];
  byId("problem-count").textContent = count ? `${count} ${noun}${count > 1 ? "s" : ""}` : "";
  byId("problem-count").className = `problem-count ${tone}`;
  numberLines();
}
on("htmx:afterSwap", "#problems", showProblems);

function numberLines() {
  const [source, numbers] = [byId("source"), byId("line-numbers")];
  if (!source) return;
  const count = source.value.split("\n").length;
  while (numbers.childElementCount > count) numbers.lastChild.remove();
  for (let line = numbers.childElementCount + 1; line <= count; line++) {
    numbers.append(Object.assign(document.createElement("div"), { textContent: line }));
  }
  for (const marked of numbers.querySelectorAll(".bad, .warn")) Object.assign(marked, { className: "", title: "" });
  // Errors come first in the list, and should win a line that also has a warning.
  for (const problem of [...byId("problems").querySelectorAll("[data-line]")].reverse()) {
    const number = numbers.children[problem.dataset.line - 1];
    if (number) Object.assign(number, { className: problem.className, title: problem.querySelector("p").textContent });
  }
  source.onscroll = () => (numbers.scrollTop = source.scrollTop);
}

on("click", "[data-go]", (link, event) => {
  event.preventDefault();
  const [problem, source] = [link.closest("li"), byId("source")];
  if (!source) return focusIn(slotOf(problem.dataset.for) ?? byId("case-fields"));
  const lines = source.value.split("\n").slice(0, problem.dataset.line);
  const end = lines.join("\n").length;
  source.focus();
  source.setSelectionRange(end - lines.at(-1).length, end);
  source.scrollTop = (byId("line-numbers").children[lines.length - 1]?.offsetTop ?? 0) - source.clientHeight / 2;
});
showProblems();
