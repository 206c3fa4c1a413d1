"""Working a session's turn: the agent loop, with its events written as they happen."""

import asyncio
import logging
from contextlib import suppress
from functools import partial

from harnesses_app.definitions.capabilities import mcp_ids, stored_mcp_servers
from harnesses_app.definitions.queries import profile_of
from harnesses_app.lib.errors import NotFound, UserError
from harnesses_app.lib.ids import new_id
from harnesses_app.lib.text import Json
from harnesses_app.models import Session, SessionTurn
from harnesses_app.registry.lookup import Registry
from harnesses_app.runtime.context import Context, SessionState
from harnesses_app.runtime.conversation import Conversation, Memory
from harnesses_app.runtime.loop import Turn, TurnResult
from harnesses_app.runtime.merge import merge
from harnesses_app.runtime.providers.base import CallLog, ProviderError, Stop
from harnesses_app.runtime.usage import Usage
from harnesses_app.runtime.workspace import Workspace
from harnesses_app.sessions.event_log import NewEvent, history
from harnesses_app.sessions.leases import HeldTurn, Progress, TurnLost, claim_turn
from harnesses_app.sessions.lifecycle import session_layers
from harnesses_app.worker import liveness
from harnesses_app.worker.database_thread import DatabaseThread
from harnesses_app.worker.provider_slots import SharedSlots
from harnesses_app.worker.wakeups import stopping

logger = logging.getLogger(__name__)
WRITE_EVERY_S = 0.1
HEARTBEAT_S = 0.5
MAX_TURN_S = 3600


def work_turn(session_id: str) -> bool:
    """Work the session's next turn, if it has one that is free. Says whether it had."""
    lease = new_id("lease")
    lock = liveness.hold(lease)
    try:
        if turn := claim_turn(session_id, lease):
            _TurnWorker(turn).work()
        return turn is not None
    except (TurnLost, NotFound, Session.DoesNotExist):
        return True
    finally:
        liveness.release(lease, lock)


def _failure(message: str, code: str) -> NewEvent:
    return NewEvent("turn.failed", {"error": message, "error_code": code})


class _TurnWorker:
    def __init__(self, turn: SessionTurn) -> None:
        self._turn = turn
        self._session = session = Session.objects.select_related("harness", "agent").get(pk=turn.session_id)
        self._state = SessionState(
            session.pk, Workspace(), agent_name=session.agent.name if session.agent else None
        )
        self._state.earlier_usage = Usage(session.input_tokens, output_tokens=session.output_tokens)
        self._held = HeldTurn(turn, self._state)
        self._log = CallLog()
        self._unwritten: list[NewEvent] = []
        self._text = self._text_written = ""

    def work(self) -> None:
        try:
            self._prepare()
        except UserError as error:
            return self._held.write(Progress(ending=_failure(str(error), "misconfigured")), with_state=False)
        with DatabaseThread() as self._database:
            self._pool.shared_slots = SharedSlots(self._database, self._session.org_id)
            return asyncio.run(self._supervise())

    def _prepare(self) -> None:
        session, controls = self._session, self._turn.controls
        session.locale = controls.get("locale") or session.locale
        self._state.locale = session.locale or None
        layers, registry = session_layers(session), Registry(session.org_id)
        effort = controls.get("reasoning", {}).get("effort")
        parameters = {"reasoning_effort": effort} if effort else {}
        agent = profile_of(session.agent) if session.agent else None
        self._choice = registry.choose(layers, agent, controls.get("model_id"), parameters)
        self._setup, self._pool = merge(layers), registry.pool()
        self._servers = stored_mcp_servers(session.org_id, mcp_ids(layers))
        self._held.load(session)
        self._memory = memory = Memory.model_validate(session.memory)
        earlier = partial(history, session.pk, 0, memory.hidden)
        self._conversation = Conversation(
            history(session.pk, memory.hidden), memory, lambda: self._database(earlier)
        )

    async def _supervise(self) -> None:
        self._writing = asyncio.Lock()
        task = asyncio.create_task(self._run_turn())
        try:
            quiet_s = 0.0
            while not stopping.is_set() and not (await asyncio.wait([task], timeout=WRITE_EVERY_S))[0]:
                quiet_s += WRITE_EVERY_S
                if self._unwritten or self._text != self._text_written or quiet_s >= HEARTBEAT_S:
                    await self._write(with_state=False)
                    quiet_s = 0.0
        finally:
            task.cancel()
            with suppress(asyncio.CancelledError):
                await task
        ending = _failure("The worker was stopped.", "worker_stopped") if task.cancelled() else task.result()
        await self._write(with_state=True, ending=ending)

    async def _run_turn(self) -> NewEvent:
        try:
            async with self._pool as pool, asyncio.timeout(MAX_TURN_S):
                model = await pool.client(self._choice)
                context = Context(
                    self._state,
                    self._conversation,
                    model,
                    pool,
                    self._log,
                    self._emit,
                    self._setup.network,
                    self._servers,
                )
                synchronise = partial(self._write, with_state=True)
                turn = Turn(
                    self._setup, context, self._on_text, synchronise, iterations=self._turn.iterations
                )
                async with model.throttle.slot():
                    return self._ending(await turn.run())
        except ProviderError as error:
            return _failure(str(error), error.code)
        except TimeoutError:
            return _failure(f"The turn did not finish within {MAX_TURN_S} s.", "timeout")
        except TurnLost:
            raise
        except Exception:
            logger.exception("The turn %s failed unexpectedly", self._turn.pk)
            return _failure(
                "Tackroom failed unexpectedly. The server's log has the details.", "internal_error"
            )

    def _ending(self, result: TurnResult) -> NewEvent:
        if result.awaited:
            return NewEvent(
                "tool.call_requested", {"tool_calls": [call.as_json() for call in result.awaited]}
            )
        if result.stop is Stop.STEP_LIMIT:
            return _failure(f"The agent reached its step limit of {result.detail}.", "max_iterations")
        facts = {
            "stop_reason": result.stop.value,
            "detail": result.detail or None,
            "warnings": self._log.warnings,
        }
        return NewEvent("turn.completed", facts)

    def _on_text(self, text: str) -> None:
        self._text = text

    def _emit(self, kind: str, data: Json, private: Json | None = None) -> None:
        self._add_delta()
        if kind == "output.message.completed":
            self._text = self._text_written = ""
        self._unwritten.append(NewEvent(kind, data, private))

    def _add_delta(self) -> None:
        if self._text == self._text_written:
            return
        shown, before = (self._state.masker.unfinished(text) for text in (self._text, self._text_written))
        self._text_written = self._text
        # After a retry the text starts again, and `accumulated` is what to believe.
        if delta := shown.removeprefix(before):
            self._unwritten.append(NewEvent("output.message.delta", {"delta": delta, "accumulated": shown}))

    async def _write(self, *, with_state: bool, ending: NewEvent | None = None) -> None:
        async with self._writing:
            self._add_delta()
            memory = self._conversation.memory
            changed = None if memory is self._memory else memory
            progress = Progress(
                self._unwritten, self._log.usage, changed, list(self._state.masker.values), ending
            )
            self._unwritten, self._memory = [], memory
            await asyncio.shield(self._database(partial(self._held.write, progress, with_state=with_state)))
