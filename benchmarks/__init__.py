"""Speed, memory and accuracy beside other tools. See README.md in this folder."""
