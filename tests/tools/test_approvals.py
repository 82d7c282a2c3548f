"""Questions from calls that run side by side."""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

from toolrun.tools.approval import Answer, Approvals, Question


def test_always_also_answers_the_question_that_waited_behind_it():
    both_calling, asked = Barrier(2), []

    def ask(question):
        if not asked:
            both_calling.wait()
        asked.append(question)
        return Answer("always")

    def second_call():
        both_calling.wait()
        return approvals.decide_unconfined(question)

    approvals, question = Approvals(ask=ask), Question("build", {}, no_sandbox="there is no Landlock")
    with ThreadPoolExecutor() as pool:
        pool.submit(second_call)
        approvals.decide_unconfined(question)

    assert len(asked) == 1
