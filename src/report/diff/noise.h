/* Whether a part of a program has changed against the rest by more than two runs differ anyway. */
#pragma once

#include "report/diff/comparison.h"

/* In samples, or in what stands for one. */
struct diff_tally {
    double of[SIDE_COUNT][WORK_COUNT];
};

/* What holds for every test of two profiles. */
struct conditions {
    double whole[SIDE_COUNT];
    double log_rate;   /* Of what a new sample stands for, to an old one. */
    double log_load;   /* Of the ratio of the processors that the runs had, on average. */
    double drift;      /* 0.25 lets the machine's speed differ by 25%. */
    bool is_same_work; /* Otherwise only shares mean anything. */
};

struct subject {
    struct diff_tally own, rest;
    struct rhythm rhythm;
    double moved; /* See diff_row. */
};

struct outcome {
    double scale;  /* How many new samples the rest of the program has for each old one. */
    double excess; /* In old samples. */
    double z;      /* In standard deviations; 0 if there is nothing to compare with. */
    double error;  /* The standard deviation of the logarithm of the ratio, had nothing changed. */
};

void diff_tally_add(struct diff_tally *to, const struct diff_tally *from, double factor);
double diff_tally_sum(const struct diff_tally *tally, enum side side);

struct outcome noise_test(const struct conditions *conditions, const struct subject *subject);

/* The square of the change in a function's own time, not scaled by the rest, in units of `error`.
 * It is 0 for code that is not settled, whose steadiness says little.
 */
double noise_unsteadiness(const struct conditions *conditions, const struct diff_tally *own,
                          double error);

/* A function's z, made larger if `count` others, with this much unsteadiness between them, kept
 * their time. */
double noise_against_steady(const struct conditions *conditions, double z, double unsteadiness,
                            double count);

/* How large the logarithm of the ratio of all the time can be for two runs of one program. */
double noise_overall(const struct conditions *conditions, const struct diff_tally *all);

/* How far the rest of the program is from what was to be expected, in standard deviations. */
double noise_surprise(const struct conditions *conditions, double scale);

/* The chance that a normal variable is further than `z` from 0, and the inverse. */
double normal_tail(double z);
double normal_bound(double chance);
