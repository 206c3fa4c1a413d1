"""Uses an empty installation as a team would. What it stores is a fixture, and what it is told is part of the surface."""

import io
import shutil
import signal
import zipfile
from itertools import count

from tests.releases import replies
from tests.releases.installation import HERE, Reply
from tests.support.model_server import calls, fails, hangs
from tests.support.waiting import wait_for

CLERK = "--harness-agent clerk"
BOOTS = "returns[b*"


class History:
    def __init__(self, installation):
        self.it, self.model = installation, installation.model
        # Pairs of a call and its reply.
        self.log = []
        # What the tests of a fixture need to know: ids, and the secrets in the clear.
        self.facts = {
            "runs": {},
            "password": "a password for tests",
            "session_secret": "session-secret-for-tests",
            "provider_key": "provider-key-for-tests",
        }

    def make(self):
        shutil.copytree(HERE / "project", self.it.folder, dirs_exist_ok=True)
        self._accounts()
        with self.it.serving():
            self._definitions()
            self._webhook()
            self._chat()
            self._runs()
            self._interrupted_run()
            self._studies()
            self._health_and_plans()
            self._other_commands()
            with self.it.serving_with_worker():
                self._workers_run()
                self._unfinished_comparison()
            self._schedules()
        return self

    def command(self, line, exits=0, typed="", **variables):
        reply = self.it.command(line, typed, **variables)
        assert reply.code == exits, f"{line}: {reply}"
        self.log.append((" ".join([*(f"{name}=…" for name in variables), line]), reply))
        return reply

    def call(self, method, path, body=None, status=200):
        reply = self.it.request(method, f"/api/v1{path}", body)
        assert reply.code == status, f"{method} {path}: {reply}"
        self.log.append((f"{method} /api/v1{path}", reply))
        return reply.json if reply.text else None

    def _run(self, name, flags, exits=0):
        report = self.command(f"run --json {flags}", exits).json
        self.facts["runs"][name] = report["run_id"]
        self.it.reset_model()
        return report

    def _accounts(self):
        self.it.token = self.facts["token"] = self.command("tokens create ci --role admin").text.strip()
        self.facts["revoked_token"] = self.command("tokens create old --role viewer").text.strip()
        (old,) = (token for token in self.command("tokens list --json").json if token["name"] == "old")
        self.command(f"tokens revoke {old['id']} --json")
        self.command("tokens create other --org second --json")
        self.command("users add editor --role editor --json", typed=self.facts["password"])
        self.command("providers add vllm --kind chat --ask-key --json", typed=self.facts["provider_key"])
        self.command("models add vllm/large --context-window 32000 --input-price 1 --output-price 2 --json")

    def _definitions(self):
        self.call("POST", "/capabilities", {"id": "house_style", "system_prompt": "Use short words."}, 201)
        self.command("harnesses apply definitions/harnesses.yaml --json")
        self.call("PATCH", "/harnesses/desk", {"system_prompt": f"Be polite.\n\n{replies.HARMFUL_PARAGRAPH}"})
        self.command("harnesses restore desk 1 --json")
        self.command("agents apply definitions/agents.yaml --json")
        self.call("PATCH", "/agents/assistant", {"system_prompt": "You take careful notes."})
        with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
            for path in (pack := self.it.folder / "uploads/assistant").rglob("*.yaml"):
                archive.write(path, path.relative_to(pack))
        self.call("POST", "/packs", packed.getvalue(), 201)

    def _webhook(self):
        webhook = self.call("POST", "/webhooks", {"url": self.it.receiver.url, "name": "Team chat"}, 201)
        self.facts |= {"webhook": webhook["id"], "webhook_secret": webhook["secret"]}
        self.call("POST", f"/webhooks/{webhook['id']}/test", status=202)

    def _chat(self):
        line = "sessions create --harness desk --agent assistant --title Orders --secret SHOP_KEY --json"
        session = self.facts["session"] = self.command(line, typed=self.facts["session_secret"]).json["id"]
        self.model.script = [
            calls("write_file", path="notes.md", content="Order 7 is late."),
            calls("kv_store", operation="set", key="order", value="7"),
            "I have noted order 7.",
        ]
        self.command(f"sessions chat --json --session {session} 'Note that order 7 is late.'")

    def _runs(self):
        first = count()
        self.model.agent = lambda request: (
            "No." if "Sundays" in request.last and next(first) == 0 else replies.answer(request)
        )
        finished = self._run("finished", f"{CLERK} --repeat 2")
        self.facts["report_file"] = f"harness_runs/{finished['report_path'].rpartition('/')[2]}"
        self.command(f"runs pin {finished['run_id']}")
        self._run("failed", f"{CLERK} --scenario '{BOOTS}' --harness desk@2 --repeat 3", exits=1)
        self.model.agent = lambda request: fails(500) if "helmet" in request.last else replies.answer(request)
        self._run("errored", f"{CLERK} --tag policy --retries 0", exits=3)
        self.model.judge = "I would rather not say."
        self._run("judge_errored", f"{CLERK} --scenario apology", exits=3)
        self._run("skipped", "--harness-agent router --harness-agent translator --allow-skips")
        regraded = self.command(f"runs regrade {finished['run_id']} --json").json
        self.facts["runs"]["regraded"] = regraded["run_id"]

    def _interrupted_run(self):
        self.model.script = [replies.USUAL_ANSWER, hangs()]
        process = self.it.start(f"run --json {CLERK} --tag policy --repeat 2 --concurrency 1")
        wait_for(lambda: not self.model.script and self.it.get("/runs")["data"][0]["passed"] == 1)
        process.send_signal(signal.SIGINT)
        out, _ = process.communicate(timeout=30)
        self.log.append(("run --json", Reply(process.returncode, out)))
        self.facts["runs"]["interrupted"] = self.it.get("/runs")["data"][0]["id"]

    def _studies(self):
        runs = self.facts["runs"]
        sides = f"--baseline pinned --candidate harness=desk@2 {CLERK} --scenario '{BOOTS}'"
        self.command(f"compare --json --dry-run {sides}")
        self.command(f"compare --json {sides}", exits=1)
        self.command(f"explain --json --dry-run {runs['finished']} {runs['failed']}")
        self.command(f"explain --json {runs['finished']} {runs['failed']}")

    def _health_and_plans(self):
        self.command(f"health --json --strict --harness-tier capability {CLERK} --judge-model openai/judge")
        self.command("--harness-tier connectivity --harness-agent translator --harness-json", exits=1)
        self.command("plan --json 'Plan the sale.' --model openai/tested")

    def _other_commands(self):
        """Those that leave little behind, and are here for their keys and exit codes."""
        runs = self.facts["runs"]
        self.command("validate --json")
        self.command(f"--harness-json --dry-run {CLERK}")
        self.command("run --harness-agent nobody", exits=2)
        self.command(f"run {CLERK}", exits=2, TACKROOM_OPENAI_API="neither")
        self.command(f"run {CLERK}", exits=2, TACKROOM_OPENAI_CONCURRENCY="none")
        self.command(f"runs resume {runs['finished']} --json")
        self.command(f"runs retry {runs['failed']} --json", exits=1)
        for kind, name in (("harnesses", "desk"), ("agents", "assistant")):
            for action in ("list", f"preview {name}", f"copy {name}"):
                self.command(f"{kind} {action} --json")
            for action in ("archive", "unarchive"):
                self.command(f"{kind} {action} {name}-copy --json")
        self.command("providers list --json")
        self.command("providers add spare --kind chat --base-url https://llm.example.com/v1 --json")
        self.command("models add spare/small --json")
        self.command("models remove spare/small --json")
        self.command("providers remove spare --json")
        self.command("users add leaver --json", typed=self.facts["password"])
        self.command("users password leaver --json", typed=self.facts["password"])
        self.command("users remove leaver --json")
        self.command(f"sessions delete {self.command('sessions create --harness desk').text.strip()} --json")
        self.call("POST", "/harnesses/preview", {"harness_id": "desk"})
        self.call("GET", "/harnesses/none", status=404)
        self.log.append(("GET /healthz", self.it.request("GET", "/healthz")))

    def _workers_run(self):
        self.call("POST", "/runs", {"pack": "assistant", "dry_run": True})
        run = self.facts["runs"]["by_workers"] = self.call("POST", "/runs", {"pack": "assistant"}, 201)["id"]
        wait_for(lambda: self.it.get(f"/runs/{run}")["status"] == "finished")
        # One that was left pending would later be sent to a port that is no longer ours.
        path = f"/webhooks/{self.facts['webhook']}/deliveries?limit=100"
        wait_for(lambda: {each["status"] for each in self.it.get(path)["data"]} == {"delivered"}, every_s=0.1)

    def _unfinished_comparison(self):
        """Six trials are its first round. The model answers four of the twenty in the recheck."""
        asked = count()
        self.model.agent = lambda request: replies.answer(request) if next(asked) < 10 else hangs()
        body = {"pack": "clerk", "scenarios": [BOOTS], "baseline": "current", "candidate": "harness=desk@2"}
        study = self.facts["unfinished_comparison"] = self.call("POST", "/comparisons", body, 201)["id"]
        wait_for(lambda: self.it.get(f"/comparisons/{study}")["trials_done"] == 10, every_s=0.1)

    def _schedules(self):
        """Made once the worker has gone, and due a minute later, so they fire alike on any later date."""
        body = {"pack": "clerk", "tags": ["policy"], "cron": "* * * * *", "timezone": "Europe/Paris"}
        self.facts["schedule"] = self.call("POST", "/schedules", body, 201)["id"]
        self.call("POST", "/schedules", body | {"harness": "retired"}, 201)
        self.command("harnesses archive retired --json")
