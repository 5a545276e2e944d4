"""Long work takes turns and stands aside. The clock is the test's own, and threads meet at events."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, nullcontext
from queue import SimpleQueue

import pytest

from koordweb.analysis import turns
from koordweb.sources import clock

LONG = 30


class Stage(threading.Condition):
    """In place of the module's condition and clock. It tells of each wait, which `impatient` ends by its timeout."""

    now, impatient = 0.0, False

    def __init__(self):
        super().__init__()
        self.waits = SimpleQueue()

    def wait_for(self, predicate, timeout):
        self.waits.put(timeout)
        if self.impatient:
            self.now += timeout
        else:
            assert super().wait_for(predicate, LONG)


@pytest.fixture
def stage(monkeypatch):
    monkeypatch.setattr(turns, "_changed", stage := Stage())
    for module in (turns, clock):
        monkeypatch.setattr(module, "monotonic", lambda: stage.now)
    return stage


@pytest.fixture
def begin(stage):
    """`begin(caller, work)` is a request in a thread of its own, which lasts until its `end`."""

    class Request:
        def __init__(self, caller, work=nullcontext):
            self.thread, self.stack = ThreadPoolExecutor(1), ExitStack()
            ends.callback(self.thread.shutdown)
            ends.callback(self.end)
            for manager in (turns.serving(lambda: caller), work()):
                entered = self.thread.submit(self.stack.enter_context, manager).result(LONG)
            self.out_of_time = entered.time_limit(40) if work is turns.question else entered

        def check(self):
            return self.thread.submit(self.out_of_time)

        def end(self):
            self.thread.submit(self.stack.close).result(LONG)

    with ExitStack() as ends:
        yield Request


def search():
    return turns.search(3)


def test_work_stands_aside_for_a_page_and_loses_no_time_by_it(stage, begin):
    question, page = begin("ann", turns.question), begin("bob")

    checked = question.check()
    assert stage.waits.get(timeout=LONG) and not checked.done()
    stage.now += 100
    page.end()

    assert not checked.result(LONG)
    stage.now += 41
    assert question.check().result(LONG)


def test_pages_without_end_do_not_starve_it(stage, begin):
    question, _ = begin("ann", turns.question), begin("bob")
    stage.impatient, worked = True, 0

    while not question.check().result(LONG):
        stage.now, worked = stage.now + 1 / 16, worked + 1 / 16

    assert worked == pytest.approx(40, abs=0.1)
    assert 2 * worked < stage.now <= 5 * worked


def test_questions_take_turns(stage, begin):
    first, second = begin("ann", turns.question), begin("bob", turns.question)
    waiting = first.check()
    stage.waits.get(timeout=LONG)
    assert not waiting.done()

    behind = second.check()
    assert not waiting.result(LONG)
    stage.waits.get(timeout=LONG)
    assert not behind.done()
    first.end()
    assert not behind.result(LONG)


def test_a_pages_search_begins_at_once_and_goes_before_a_question(stage, begin):
    _, page, other = begin("ann", turns.question), begin("bob", search), begin("eve")
    assert not page.check().result(LONG) and stage.waits.empty()

    other.end()
    stage.now += 1
    assert not page.check().result(LONG) and stage.waits.empty()


def test_only_the_caller_with_too_many_questions_is_refused(begin):
    first, *_ = [begin("ann", turns.question) for _ in range(turns.MOST_OF_ONE_CALLER)]

    with pytest.raises(turns.TooMany, match="You already have 3 questions under way"):
        begin("ann", turns.question)
    for number in range(10):
        begin(f"user-{number}", turns.question)
    first.end()
    begin("ann", turns.question)


def test_a_search_too_many_is_kept_short(stage, begin):
    searches = [begin(caller, search) for caller in ["ann"] * 4 + ["bob"] * 3 + ["eve"]]
    stage.impatient = True

    def is_over_after_a_second(own):
        stage.now = 1
        return own.check().result(LONG)

    assert list(map(is_over_after_a_second, searches)) == [False] * 3 + [True] + [False] * 3 + [True]
