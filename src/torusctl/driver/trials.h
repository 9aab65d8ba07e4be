/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef TORUSCTL_TRIALS_H_
#define TORUSCTL_TRIALS_H_

/*
 * The promises of torus_nic.h, one trial each. A trial prints its findings, or
 * returns false with the tester's fault set. It relies on those before it in
 * driver.c's list.
 */

#include "tester.h"

#define torusctl_trial_pass(_tester, ...) \
    (torusctl_finding(&(_tester)->findings, TORUSCTL_LEVEL_OK, __VA_ARGS__), \
     true)


/* slots.c */
bool torusctl_trial_paths(torusctl_tester_t *tester);
bool torusctl_trial_slots(torusctl_tester_t *tester);
bool torusctl_trial_fork(torusctl_tester_t *tester);

/* traffic.c */
bool torusctl_trial_packets(torusctl_tester_t *tester);
bool torusctl_trial_long_packets(torusctl_tester_t *tester);
bool torusctl_trial_bursts(torusctl_tester_t *tester);
bool torusctl_trial_floods(torusctl_tester_t *tester);
bool torusctl_trial_threads(torusctl_tester_t *tester);

/* wakeup.c */
bool torusctl_trial_wakeups(torusctl_tester_t *tester);

/* refusal.c */
bool torusctl_trial_vacant_slot(torusctl_tester_t *tester);
bool torusctl_trial_killed_peer(torusctl_tester_t *tester);

/* timing.c */
bool torusctl_trial_latency(torusctl_tester_t *tester);
bool torusctl_trial_rate(torusctl_tester_t *tester);
bool torusctl_trial_bandwidth(torusctl_tester_t *tester);

#endif
