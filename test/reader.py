"""What a reader does on the labelling page."""

PATIENCE = 240_000  # ms


def shown(page):
    return page.locator(".text p").text_content()


def report_id(page):
    return int(page.locator(".desk").get_attribute("data-report"))


def look(page):
    """Long enough for the page to believe that the report was seen."""
    page.locator(".desk").wait_for()
    page.wait_for_timeout(650)


def press_for_next(page, key):
    desk = page.locator(".desk").element_handle()
    page.keyboard.press(key)
    page.wait_for_function("(desk) => !desk.isConnected", arg=desk)
