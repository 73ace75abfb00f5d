import re

import pytest
from support.probed import LOOP, eventually, judge, processes_within, refereeing, started, version
from support.programs import need

from loopwright.measure.metric import Metric
from loopwright.measure.outcome import Cause, Timed
from loopwright.measure.referee import Referee, vacuity

BACKWARDS = "for (i = N - 1; i >= 0; i--) y[i] += x[i] * call;"
SUM_UP = "for (i = 0; i < N; i++) y[0] += x[i];"
SUM_DOWN = "for (i = N - 1; i >= 0; i--) y[0] += x[i];"


@pytest.mark.parametrize("cc", ["gcc", "clang"])
@pytest.mark.parametrize("flags", ["-O3 -march=native", "-std=c89 -pedantic-errors -Wall -Wextra -Werror -O2"])
def test_a_right_variant_is_timed_and_passes(cc, flags):
    with refereeing(version(), cc=need(cc), flags=flags.split()) as referee:
        outcome = judge(referee, version(BACKWARDS, ran="call > 1"))
        counts = outcome.counts
        assert (counts.calls, counts.variant_calls, counts.first_variant_call, counts.flops) == (4, 3, 2, 800)
        assert referee.check_strictly(version(BACKWARDS), 1) is None


@pytest.mark.parametrize(
    ("variant", "cause"),
    [
        (version("this is not C;"), Cause.DID_NOT_COMPILE),
        (version("abort();"), Cause.CRASHED),
        (version("exit(3);"), Cause.CRASHED),
        (version("for (;;) pause();"), Cause.CUT_SHORT),
        (version(before="for (;;) pause();"), Cause.HUNG),
        (version(LOOP + " y[7] += 1;"), Cause.WRONG_ANSWER),
        (version("for (i = 1; i < N; i++) y[i] += x[i] * call;"), Cause.WRONG_ANSWER),
        (version(ran="0"), Cause.GUARDS_NEVER_PASSED),
        (version(ran="-(call % 2)"), Cause.GUARDS_NEVER_PASSED),
    ],
)
def test_a_bad_variant_gets_its_cause(variant, cause, scratch):
    with refereeing(version()) as referee:
        assert judge(referee, variant, best=1.0 if cause is Cause.CUT_SHORT else float("inf")).cause is cause
        assert isinstance(judge(referee, version()), Timed)
    assert not list(scratch.iterdir())


@pytest.mark.parametrize("ending", ["", "abort();", "for (;;) pause();"])
def test_a_forked_child_is_not_left_running(ending, scratch):
    with refereeing(version()) as referee:
        judge(referee, version(LOOP + ending, before="if (!fork()) for (;;) pause();"), best=0.1)
        assert eventually(lambda: not processes_within(scratch))


def test_only_the_strict_check_sees_a_regrouped_sum():
    with refereeing(version(SUM_UP)) as referee:
        assert 0 < judge(referee, version(SUM_DOWN)).difference < 1e-14
        assert referee.check_strictly(version(SUM_DOWN), 1).cause is Cause.WRONG_ANSWER
        assert referee.check_strictly(version(SUM_DOWN, regrouped=True), 1) is None
        assert referee.check_strictly(version(SUM_DOWN + "y[0]++;", regrouped=True), 1).cause is Cause.WRONG_ANSWER


@pytest.mark.parametrize(
    ("variant", "cause"),
    [
        (version(LOOP + "if (call == 16) y[3] = -y[3];", calls=20), Cause.WRONG_ANSWER),
        (version(after="exit(1);", calls=20), Cause.CRASHED),
        (version(ran="0", calls=20), Cause.UNCHECKED),
    ],
)
def test_the_strict_check_samples_late_calls_and_the_exit(variant, cause):
    with refereeing(version(calls=20)) as referee:
        assert referee.check_strictly(variant, 1).cause is cause


def test_a_call_that_is_not_a_power_of_two_can_join_the_sample():
    with refereeing(version()) as referee:
        assert referee.check_strictly(version(ran="call == 3"), 3) is None


def test_every_nest_of_a_region_is_sampled():
    def three_nests(last):
        probes = "loopwright_end(0, 1, 0); if (loopwright_watching(0)) loopwright_watch(0, y, sizeof y, 8);"
        probed = version(f"{LOOP} {probes} loopwright_begin(0); {LOOP} {probes} loopwright_begin(0); {last}", calls=1)
        return type(probed)(probed.probed, version().bare)

    with refereeing(three_nests(LOOP)) as referee:
        assert referee.check_strictly(three_nests(LOOP), 1) is None
        assert referee.check_strictly(three_nests(""), 1).cause is Cause.WRONG_ANSWER


def test_a_difference_that_strict_arithmetic_removes_is_accepted():
    body = "y[0] = 1;\n"
    fast_only = f"\n#ifdef __FAST_MATH__\ny[0] = 5;\n#else\n{body}#endif\n"
    with refereeing(version(body), flags=["-O2", "-ffast-math"]) as referee:
        assert judge(referee, version(fast_only)).difference > 1


def test_random_data_is_not_blamed_on_the_variant():
    noisy = version(before="x[5] = getpid();")
    with refereeing(noisy) as referee:
        assert judge(referee, noisy).cause is Cause.UNREPEATABLE


def test_unmapped_and_unwritten_memory_and_the_sign_of_nan_do_not_count():
    # Just past the end of the heap there is no memory.
    ranges = "y, sizeof y, 8", "(char *)sbrk(0) - 8, 1L << 20, 0", "0, 9999, 0"
    watch = "if (loopwright_watching(0)) {" + "".join(f"loopwright_watch(0, {each});" for each in ranges) + "}"

    def with_nan(sign):
        body = f'y[0] = 1 + call; y[1] = {sign}__builtin_nan("");'
        return version(body, before="y[9] = getpid(); sbrk(4096);", watch=watch, calls=1)

    with refereeing(with_nan("+")) as referee:
        assert referee.check_strictly(with_nan("-"), 1) is None


def test_the_sign_of_zero_counts():
    with refereeing(version("y[0] = 1; y[1] = 0.0;")) as referee:
        assert referee.check_strictly(version("y[0] = 1; y[1] = -0.0;"), 1).cause is Cause.WRONG_ANSWER


@pytest.mark.parametrize(
    ("original", "reason"),
    [
        (version(calls=0), "never ran"),
        (version("exit(0);"), "never ran to its end"),
        (version(watch=""), "no memory"),
        (version('y[0] = 0; y[1] = __builtin_nan("");', before="y[0] = 1;"), "only zeros or NaN"),
        (version("y[1] = 0;", before="y[0] = 1;"), "only zeros or NaN"),
    ],
)
def test_a_vacuous_check_is_named(original, reason):
    with started(original) as (_, baseline):
        assert reason in vacuity(baseline, 0)


def test_a_region_that_starts_at_rest_is_checked_later_in_the_run():
    def waking(sign):
        scattered = "if (loopwright_watching(0)) for (i = 0; i < 16000; i++) loopwright_watch(0, y + i % N, 8, 8);"
        return version(f"for (i = 0; i < N; i++) y[i] += {sign} x[i] * (call > 40);", calls=100, watch=scattered)

    with started(waking("+")) as (program, baseline):
        assert sorted(baseline.run.images[0].calls) == [1, 2, 4, 8, 16, 51]
        assert vacuity(baseline, 0) is None
        referee = Referee(program, baseline, waking("+"), 0, threaded=False)
        assert referee.check_strictly(waking("+"), 1) is None
        assert referee.check_strictly(waking("-"), 1).cause is Cause.WRONG_ANSWER
        assert judge(referee, waking("-")).cause is Cause.WRONG_ANSWER


def test_answers_inside_the_users_threads_are_compared_on_one_thread():
    body = "{ static int turn; y[__sync_fetch_and_add(&turn, 1)] = getpid() * (omp_get_num_threads() - 1) + 1; }"
    threaded = version(body, calls=0, before="\n#pragma omp parallel\nkernel(1);\n")
    with refereeing(threaded, threaded=True, threads=2, flags=["-O2", "-include", "omp.h"]) as referee:
        assert judge(referee, threaded).counts.calls == 1
        assert referee.check_strictly(threaded, 1) is None


def test_confirmation_reads_the_metric_from_builds_without_probes():
    def costing(cost):
        return version(after=f'printf("cost: {cost}\\n");')

    with refereeing(costing(8), metric=Metric(re.compile(r"cost: (\S+)"))) as referee:
        assert judge(referee, costing(2)).cost == 2
        better = referee.confirm(costing(8), costing(2))
        assert better.comparison.faster and better.comparison.gain == 4 and better.counts is None
        assert not referee.confirm(costing(8), costing(8)).comparison.faster
        assert referee.confirm(costing(8), version()).cause is Cause.CRASHED


def test_confirmation_counts_the_calls_in_which_the_guards_passed():
    pause = LOOP + "usleep(100);"
    with refereeing(version(pause)) as referee:
        assert referee.confirm(version(pause), version(ran="call > 2")).counts.variant_calls == 2


def test_a_call_that_leaves_by_return_makes_confirmation_time_the_whole_program():
    leaving = version("if (call == 2) return;" + LOOP)
    with refereeing(leaving) as referee:
        assert judge(referee, leaving).counts.unfinished_calls == 1
        assert referee.check_strictly(leaving, 1) is None
        assert referee.confirm(leaving, leaving).counts is None


def test_a_trial_skips_what_follows_the_last_call():
    with refereeing(version()) as referee:
        assert judge(referee, version(after="abort();")).counts.calls == 4


def test_a_scatter_leaves_room_to_watch_later_calls():
    scatter = "if (loopwright_watching(0)) for (i = 0; i < 1100000; i++) loopwright_watch(0, &y[i % N], 8, 8);"
    with started(version(watch=scatter, calls=2)) as (_, baseline):
        assert [len(ranges) for ranges in baseline.run.images[0].calls.values()] == [1 << 14] * 2
