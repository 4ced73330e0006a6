from docs.commands import PAGE, page


def test_the_page_of_commands_is_current():
    assert PAGE.read_text(encoding="utf-8") == page(), "run `make generate`"
