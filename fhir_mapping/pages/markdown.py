"""Pages and manifests as Markdown, in which text from the record cannot pass for structure."""

import re
from functools import lru_cache
from itertools import pairwise

from fhir_mapping.pages.model import Entry, Line, Manifest, Page
from fhir_mapping.wording import one_line

_PREFIXES = {"item": "- ", "heading": "## ", "text": "", "quote": "> ", "columns": "", "row": "- "}
# Only what would start a block, a link, a citation, a cell or a tag, so that `<0.01` and `mm[Hg]` stay as they are.
_MARKUP = re.compile(r"^[#>~[]|^[-+*=_](?![\w.])|(?<=\])\(|<(?=[A-Za-z/!?])|[`|]|\\(?=[^\w\s])")
_NESTED_LIST = re.compile(r"^(\d+)([.)] )")
_ADJOINING = {("item", "item"), ("quote", "quote"), ("columns", "row"), ("row", "row")}


def markdown(node: Page | Manifest) -> str:
    body = _page_body(node) if isinstance(node, Page) else [entry_markdown(entry) for entry in node.entries]
    return "\n".join([f"# {as_text(node.title)}", "", *body]) + "\n"


def line_markdown(line: Line) -> str:
    cites = "".join([f" `{cite.reference}`" for cite in line.cites]) if line.cites else ""
    if not line.cells:
        return _PREFIXES[line.style] + as_text(line.text) + cites
    row = f"| {' | '.join(map(as_text, line.cells))} "
    return f"{row}| Source |\n{'|---' * (len(line.cells) + 1)}|" if line.style == "columns" else f"{row}|{cites} |"


def entry_markdown(entry: Entry) -> str:
    target = entry.name + "manifest.md" if entry.name.endswith("/") else entry.name
    return f"- [{entry.name}]({target}): {as_text(entry.description)}"


@lru_cache(maxsize=1024)
def as_text(text: str) -> str:
    escaped = _MARKUP.sub(lambda markup: "\\" + markup[0], one_line(text))
    return _NESTED_LIST.sub(lambda marker: f"{marker[1]}\\{marker[2]}", escaped)


def _page_body(page: Page) -> list[str]:
    body = [line_markdown(line) for line in page.lines[:1]]
    for previous, line in pairwise(page.lines):
        if (previous.style, line.style) not in _ADJOINING:
            body.append("")
        body.append(line_markdown(line))
    if page.continued_in:
        body += ["", f"Continued in [{page.continued_in}]({page.continued_in})."]
    return body
