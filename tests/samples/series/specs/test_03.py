from src.rows import split_row


def test_spaces() -> None:
    assert split_row("x, y") == ["x", "y"]
