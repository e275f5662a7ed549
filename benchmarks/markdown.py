"""Lines of a Markdown table."""


def line(*cells: object) -> str:
    return "| " + " | ".join(str(cell).replace("|", "\\|") for cell in cells) + " |"


def heading(*names: str) -> str:
    return line(*names) + "\n" + "|---" * len(names) + "|"


def verdict(passed: bool | None) -> str:
    return {True: "yes", False: "**NO**", None: "not judged"}[passed]
