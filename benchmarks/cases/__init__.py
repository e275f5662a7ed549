"""Every row, by section. A row's full name is "section: name"."""

from benchmarks.cases import commands, decisions, fits, measures, scale, scoring

SECTIONS = {
    "Fitting": fits.FITS,
    "Options": fits.OPTIONS,
    "Sums of trees": fits.SUMS,
    "Scoring": scoring.ROWS,
    "Expressions": measures.EXPRESSIONS,
    "Whole tables": measures.TABLES,
    "Working with a tree": decisions.ROWS,
    "Sources": scale.SOURCES,
    "Command line": commands.ROWS,
    "Two threads against one": scale.THREADS,
    "Rows and memory": scale.GROWTH,
    "Limits": scale.LIMITS,
}
ROWS = {f"{title}: {row.name}": row for title, rows in SECTIONS.items() for row in rows}
