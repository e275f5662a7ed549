"""The tree builder. docs/architecture.md has its glossary and a worked split."""
