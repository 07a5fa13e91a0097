"""Answers a question from one chart, with citations."""

from dataclasses import dataclass
from datetime import date

from connectors.model.errors import ModelError
from connectors.model.settings import ModelSettings
from fhir_mapping.errors import ChartgateError
from fhir_mapping.pages.markdown import as_text, line_markdown
from gateway.access.policy import Principal
from gateway.memory.identifiers import identifiers_in
from gateway.memory.pages.demographics import birth_date, death_text, gaps_text
from gateway.memory.questions.answering import findings_for
from gateway.memory.questions.finding import Finding
from gateway.memory.questions.periods import Calendar
from gateway.memory.questions.phrasing import cited, finding_text
from gateway.memory.questions.words import phrase_of
from gateway.memory.traversal import Reading
from gateway.store.charts import ChartReader
from gateway.store.store import Store
lazy from gateway.memory.model_chooser import model_answer

QUESTION_CHARACTERS = 1_000
BUDGET_CHARACTERS = 1_000_000
MODEL_BUDGET_CHARACTERS = 60_000

_PARTIAL = "The reading budget ran out, so this answer may be incomplete. A narrower question reads less."


@dataclass(frozen=True)
class Answer:
    answer: str
    evidence: list[str]
    """As `Type/id`, just the resources that the answer rests on. Empty when the chart does not say."""
    pages: list[str]
    """The manifests and pages that were read, in order."""
    characters_read: int


def ask(store: Store, principal: Principal, chart_id: str, question: str) -> Answer:
    if not 0 < len(question.strip()) <= QUESTION_CHARACTERS:
        raise ChartgateError("the question", f"it must have from 1 to {QUESTION_CHARACTERS:,} characters")
    today = store.local_now().date()
    # The question itself is not recorded: it may say as much about the patient as the chart does.
    with store.read_chart(principal, chart_id, "", page="ask") as chart:
        inquiry = _Inquiry(chart, question, today)
        if not (store.settings.model and inquiry.ask_model(store.settings.model)):
            inquiry.match_words()
        return inquiry.answer()


class _Inquiry:
    def __init__(self, chart: ChartReader, question: str, today: date) -> None:
        self._chart = chart
        self._question = question
        self._today = today
        self._reading = Reading(chart)
        self._paragraphs: list[str] = []
        self._notices: list[str] = []
        self._evidence: list[str] = []

    def ask_model(self, settings: ModelSettings) -> bool:
        """Whether it found anything. A model that finds nothing is no proof that the chart does not say."""
        self._reading.allow(MODEL_BUDGET_CHARACTERS)
        try:
            found = model_answer(settings, self._reading, self._question, self._today, identifiers_in(self._chart))
        except ModelError as error:
            self._notices.append(as_text(f"Answered without the model ({error.cause})."))
            return False
        if found.lines:
            lead = f"The model's answer: {found.text}" if found.text else "The model chose these lines:"
            self._paragraphs.append("\n".join([lead, *map(line_markdown, found.lines)]))
            self._evidence += [line.cites[0].reference for line in found.lines]
            self._notices += [_PARTIAL] * (found.is_partial and not self._reading.is_cut_short)
        return bool(found.lines)

    def match_words(self) -> None:
        self._reading.allow(BUDGET_CHARACTERS)
        calendar = Calendar(self._today, birth_date(self._chart))
        findings = findings_for(self._reading, self._question, calendar, phrase_of(self._chart.name))
        self._paragraphs += dict.fromkeys(self._text_of(finding) for finding in findings)
        self._evidence += [reference for finding in findings for item in finding.items for reference in cited(item)]
        if not findings:
            self._paragraphs.append("The chart does not say: the question names nothing that could be looked up.")
        if not (findings and all(finding.items for finding in findings)) and (gaps := gaps_text(self._chart)):
            self._notices.append(as_text(f"{gaps}."))

    def answer(self) -> Answer:
        death = death_text(self._chart)
        opening = [as_text(f"{death}. What follows is what the record lists.")] if death else []
        text = "\n\n".join([*opening, *self._paragraphs, *self._notices, *[_PARTIAL] * self._reading.is_cut_short])
        return Answer(text, list(dict.fromkeys(self._evidence)), self._reading.trace, self._reading.characters)

    def _text_of(self, finding: Finding) -> str:
        document = finding.subject.document.removesuffix(".md")
        if finding.items or self._chart.principal.may("read", document):
            return finding_text(finding, self._today)
        return f"The role {self._chart.principal.role} may not read {document}."
