"""Unit tests of jitbeacon.learn and the example's bandit. test_learner.py runs them under PyPy."""

import math
import random
import unittest

from bandit import Bandit
from jitbeacon.learn import Learner, Settings

RAISED = {"threshold": 16624, "function_threshold": 25904}


def hopeless():
    pass


def innocent():
    pass


class Simulation:
    """A JIT and a clock. `speed(settings, now)` is the work that the program does in a second."""

    def __init__(self, speed, *, model=None, aborts=(), noise=0.03, seed=1):
        self.speed, self.aborts, self.noise = speed, aborts, noise
        self.chance = random.Random(seed)
        self.now, self.applied, self.seconds_changed = 0.0, Settings(), 0.0
        self.learner = Learner(model or Bandit(), jit=self, clock=lambda: self.now)

    def apply(self, parameters, barred):
        self.applied = Settings(parameters, barred)

    def activity(self):
        return 0, {function: 2 for function in self.aborts if function not in self.applied.barred}

    def close(self):
        pass

    def run(self, seconds):
        for _ in range(round(seconds / 0.03)):
            self.now += 0.03
            self.seconds_changed += 0.03 * (self.applied != Settings())
            rate = self.speed(self.applied, self.now) * self.chance.lognormvariate(0, self.noise)
            self.learner.did(0.03 * rate)
        return self.learner.settings


class Stubborn:
    """Tries one thing for ever, and never keeps it."""

    def __init__(self):
        self.gains = []

    def act(self, observation):
        return Settings(RAISED)

    def reward(self, tried, gain):
        self.gains.append(gain)
        return False


def steady(settings, now):
    return 100


def twice_if_raised(settings, now):
    return 200 if settings.parameters.get("threshold") == RAISED["threshold"] else 100


class LearnerTest(unittest.TestCase):
    def gains(self, speed):
        model = Stubborn()
        Simulation(speed, model=model, noise=0).run(2)
        self.assertGreater(len(model.gains), 10)
        return model.gains

    def test_the_reward_is_the_logarithm_of_the_speed_up(self):
        for gain in self.gains(twice_if_raised):
            self.assertAlmostEqual(gain, math.log(2))

    def test_a_trend_earns_no_reward(self):
        self.assertLess(max(self.gains(lambda _, now: math.exp(3 * now))), 0)
        self.assertLess(max(self.gains(lambda _, now: math.exp(-3 * now))), 0)

    def test_closing_undoes_a_trial_and_ends_learning(self):
        simulation = Simulation(steady, model=Stubborn())
        simulation.run(0.03)
        self.assertEqual(simulation.applied, Settings(RAISED))
        simulation.learner.close()
        simulation.run(1)
        self.assertEqual(simulation.seconds_changed, 0)

    def test_an_error_of_the_model_reaches_the_caller_once(self):
        model = Stubborn()
        model.reward = lambda tried, gain: 1 / 0
        simulation = Simulation(steady, model=model)
        self.assertRaises(ZeroDivisionError, simulation.run, 1)
        simulation.run(1)
        self.assertEqual(simulation.applied, Settings())

    def test_a_window_without_work_stays_open(self):
        self.assertEqual(Simulation(lambda *_: 0).run(2), Settings())

    def test_an_idle_model_seldom_costs_a_reading_of_the_clock(self):
        model, readings = Stubborn(), []
        model.act = lambda observation: None
        clock = lambda: readings.append(0) or step / 10000  # noqa: E731
        step = 0
        learner = Learner(model, jit=Simulation(steady), clock=clock)
        while (step := step + 1) < 10000:
            learner.did()
        self.assertTrue(40 < len(readings) < 1500, len(readings))

    def test_impossible_work_is_refused(self):
        for work in (-1, math.nan, math.inf):
            self.assertRaisesRegex(ValueError, "work is", Simulation(steady).learner.did, work)


class BanditTest(unittest.TestCase):
    def test_it_keeps_what_pays(self):
        self.assertEqual(Simulation(twice_if_raised).run(1), Settings(RAISED))

    def test_it_goes_the_other_way_if_that_pays(self):
        kept = Simulation(lambda s, _: 2e4 / s.parameters.get("trace_eagerness", 200)).run(3)
        self.assertEqual(kept, Settings({"trace_eagerness": 50}))

    def test_of_two_functions_that_abort_it_bars_the_one_for_which_it_pays(self):
        simulation = Simulation(
            lambda s, _: 1 + (hopeless in s.barred), aborts=(innocent, hopeless)
        )
        self.assertEqual(simulation.run(10), Settings(barred=frozenset([hopeless])))

    def test_it_undoes_what_has_stopped_helping(self):
        simulation = Simulation(lambda s, now: twice_if_raised(s, now) if now < 3 else 100)
        self.assertEqual(simulation.run(3), Settings(RAISED))
        self.assertEqual(simulation.run(120), Settings())

    def test_warm_up_fools_it_with_no_seed(self):
        def warming(settings, now):
            saved_compiling = 1.5 if now < 2 and settings.parameters == RAISED else 1
            return saved_compiling * math.exp(2 * min(now, 2))

        for seed in range(8):
            simulation = Simulation(warming, seed=seed)
            self.assertEqual(simulation.run(2.5), Settings())
            self.assertEqual(simulation.run(4), Settings())

    def test_noise_fools_it_with_no_seed(self):
        for seed in range(8):
            self.assertEqual(Simulation(steady, noise=0.15, seed=seed).run(10), Settings())

    def test_it_seldom_experiments_when_nothing_helps(self):
        simulation = Simulation(steady)
        simulation.run(200)
        self.assertLess(simulation.seconds_changed, 0.015 * 200)


if __name__ == "__main__":
    unittest.main()
