"""The one loop in which a model reads, runs skills and answers. Nothing that it says is trusted."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from time import perf_counter
from typing import Any

from msgspec.structs import replace

from connectors.contracts import Citation, Line, Page, paragraph
from connectors.model.client import ModelClient
from connectors.model.settings import ModelSettings
from fhir_mapping.errors import ChartgateError
from fhir_mapping.exact_json import encode
from fhir_mapping.pages.markdown import markdown
from fhir_mapping.pages.model import Manifest
from fhir_mapping.wording import clip, one_line
from gateway.access.policy import Refused
from gateway.agents.host import milliseconds_since, run_skill
from gateway.agents.sandbox.launcher import RunFailed, Sandbox, SkillCrashed
from gateway.agents.tasks.moves import Answer, Move, Read, UseSkill, instructions, reply_schema
from gateway.agents.turn import Turn
from gateway.memory.grounding import is_grounded
from gateway.memory.identifiers import identifiers_in
from gateway.memory.tree import read_path
from gateway.store.database import StoreUnavailable
from gateway.store.directory import chart_path
from gateway.store.tables.agents import Step
from skills.contract import Declaration

PROMPT_CHARACTERS = 32_000
"""Earlier steps drop out of the prompt beyond this."""

# Fewer than in English prose, since ids and numbers make short tokens.
_CHARACTERS_A_TOKEN = 3
_UNGROUNDED = "rejected: it has a number, date or citation that is not in what was read"
_REVIEWED = ("drafts", "proposals")
_BY_A_MODEL = paragraph("A model asked for this page during a task, and chose any reason and date that it gives.")


class BudgetSpent(ChartgateError):
    """The model gave no acceptable answer within the role's steps and tokens."""


class Loop:
    def __init__(self, sandbox: Sandbox, turn: Turn, settings: ModelSettings, skills: Sequence[str]) -> None:
        self.writing_calls: list[tuple[str, dict[str, object]]] = []
        self._sandbox = sandbox
        self._turn = turn
        self._settings = settings
        self._skills = {name: sandbox.declaration(name) for name in skills}
        self._history: list[str] = []
        self._evidence = [f"Today is {turn.now.date()}."]

    def show(self, node: Page | Manifest) -> str:
        """Count a page as read, and give it as the model sees it."""
        self._turn.shown.update(cite for line in getattr(node, "lines", ()) for cite in line.cites)
        self._evidence.append(text := markdown(node))
        return text

    def pursue(self, goal: str) -> Line:
        """The model's answer. The goal is not evidence: a number that is only there cannot be repeated as a fact."""
        turn, budget = self._turn, self._turn.principal.grants.budget
        with turn.store.read_chart(turn.principal, turn.chart_id, "demographics", page="names to withhold") as chart:
            withheld = identifiers_in(chart)
        self._history.append(self._read(Read("")))
        told = instructions(list(self._skills.values()))
        with closing(ModelClient(self._settings)) as client:
            for steps_left in range(budget.steps, 0, -1):
                prompt = f"{self._recent_history()}\n\n{self._evidence[0]}\nGoal: {goal}"
                cost, spent = len(told + prompt) // _CHARACTERS_A_TOKEN, sum(step.tokens for step in turn.steps)
                if spent + cost > budget.tokens:
                    raise BudgetSpent("the task", f"the next step would pass its {budget.tokens:,} tokens")
                must_answer = steps_left == 1 or spent + 2 * cost > budget.tokens
                move = self._ask(client, told, prompt, must_answer, withheld)
                if isinstance(move, Answer) and (answer := self._accepted(move)):
                    return answer
                self._history.append(self._take(move))
        raise BudgetSpent("the task", f"the model gave no acceptable answer in its {budget.steps} steps")

    def _ask(self, client: ModelClient, told: str, prompt: str, must_answer: bool, withheld: set[str]) -> Move:
        began, before, outcome = perf_counter(), client.usage.prompt_tokens + client.usage.completion_tokens, "failed"
        try:
            schema = reply_schema(list(self._skills.values()), must_answer)
            move: Move = client.step(told, prompt, schema, withhold=withheld).step
            outcome = f"chose to {'run a skill' if isinstance(move, UseSkill) else move.__struct_config__.tag}"
            return move
        finally:
            # A server that counts nothing must not make the budget endless.
            counted = client.usage.prompt_tokens + client.usage.completion_tokens - before
            tokens = counted or (len(told + prompt) // _CHARACTERS_A_TOKEN if outcome != "failed" else 0)
            self._turn.steps.append(Step("model", self._settings.name, outcome, milliseconds_since(began), tokens))

    def _take(self, move: Move) -> str:
        if isinstance(move, Read):
            return self._read(move)
        if isinstance(move, UseSkill):
            return f"You ran {move.skill}: {self._use(move)}"
        self._turn.steps.append(Step("answer", "the model's answer", _UNGROUNDED))
        return f"Your answer was {_UNGROUNDED}."

    def _read(self, move: Read) -> str:
        turn, began, path = self._turn, perf_counter(), one_line(move.path).removesuffix("manifest.md")
        whole = path if path.startswith(("/patients", "/guidelines")) else f"{chart_path(turn.chart_id)}/{path}"
        try:
            text, outcome = self.show(read_path(turn.store, turn.principal, whole)), "read"
        except StoreUnavailable:
            raise
        except ChartgateError as error:
            # One answer for all, so that the model cannot learn which other patients exist.
            text, outcome = "That cannot be read.", "refused" if isinstance(error, Refused) else "not there"
        turn.steps.append(Step("read", path or "the chart's manifest", outcome, milliseconds_since(began)))
        return f"You read {path or 'the top of the chart'}:\n{text}"

    def _use(self, move: UseSkill) -> str:
        turn, arguments = self._turn, dict[str, object]((each.name, each.value) for each in move.arguments)
        if objection := self._objection(move):
            turn.steps.append(Step("skill", one_line(move.skill), objection))
            return objection
        written = len(turn.writings)
        try:
            result = run_for_model(self._sandbox, turn, move.skill, arguments)
        except (RunFailed, Refused) as error:
            del turn.writings[written:]
            return "it failed" if isinstance(error, SkillCrashed) else f"it failed: {error.cause}"
        if titles := [each.title for each in turn.writings[written:]]:
            self.writing_calls.append((move.skill, arguments))
        self._evidence.append(text := clip(encode(_compact(result)).decode(), PROMPT_CHARACTERS // 2))
        return text + "".join(f"\nIt wrote, for a clinician to review: {title}" for title in titles)

    def _objection(self, move: UseSkill) -> str:
        turn = self._turn
        if not (skill := self._skills.get(move.skill)):
            turn.store.record_refusal(Refused(turn.principal, "call", turn.chart_id, "skills", "not the role's"))
            return "refused: this task has no such skill"
        return "" if self._is_grounded(*_free_text(skill, move)) else _UNGROUNDED

    def _accepted(self, answer: Answer) -> Line | None:
        known: dict[str, Citation] = {cite.reference: cite for cite in self._turn.shown}
        references = list(dict.fromkeys(each.strip("` ") for each in answer.citations))
        if not (
            one_line(answer.text) and known.keys() >= set(references) and self._is_grounded(answer.text, *references)
        ):
            return None
        self._turn.steps.append(Step("answer", "the model's answer", "accepted"))
        return paragraph(one_line(answer.text), *(known[each] for each in references))

    def _is_grounded(self, *texts: str) -> bool:
        return is_grounded(" ".join(texts), "\n".join(self._evidence))

    def _recent_history(self) -> str:
        kept = self._history[-1:]
        for earlier in reversed(self._history[:-1]):
            has_room = sum(map(len, kept)) + len(earlier) <= PROMPT_CHARACTERS
            kept.insert(0, earlier if has_room else f"{clip(earlier.partition(chr(10))[0], 200)} (no longer shown)")
        return "\n\n".join(kept)


def run_for_model(sandbox: Sandbox, turn: Turn, skill: str, arguments: Mapping[str, object]) -> object:
    """What it drafts or proposes says that a model asked for it, and never replaces what a rule has written."""
    start, result = len(turn.writings), run_skill(sandbox, turn, skill, arguments)
    turn.writings[start:] = [
        replace(each, key=f"task: {each.key}", lines=(*each.lines, _BY_A_MODEL)) if each.document in _REVIEWED else each
        for each in turn.writings[start:]
    ]
    return result


def _free_text(skill: Declaration, move: UseSkill) -> list[str]:
    """The arguments that a skill which writes may put on a page as they stand."""
    is_text = {
        name for name, schema in skill.argument_schemas.items() if schema.get("type") not in ("integer", "boolean")
    }
    return [each.value for each in move.arguments if skill.writes and each.name in is_text]


def _compact(result: Any) -> Any:
    """Lines as text that ends in its citations, as on a page."""
    if isinstance(result, list):
        return [_compact(each) for each in result]
    if not isinstance(result, dict):
        return result
    if result.keys() == set(Citation.__struct_fields__):
        return f"{result['type']}/{result['id']}"
    if "text" in result and result.keys() <= set(Line.__struct_fields__):
        return " ".join(map(str, [result["text"], *_compact(list(result.get("cites", ())))]))
    return {name: _compact(value) for name, value in result.items()}
