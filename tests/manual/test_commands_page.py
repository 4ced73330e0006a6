import re

from docs.commands import PAGE, page


def test_the_page_of_commands_is_current():
    assert PAGE.read_text(encoding="utf-8") == page(), "run `make generate`"


def test_the_manuals_commands_use_only_options_that_exist():
    text = "".join(each.read_text(encoding="utf-8") for each in PAGE.parent.glob("*.md"))
    commands = re.findall(r"\bdriftline [a-z][^`\n|]*", text)
    used = {option for command in commands for option in re.findall(r"--[a-z-]+", command)}
    assert used
    assert used <= set(re.findall(r"--[a-z-]+", page()))
