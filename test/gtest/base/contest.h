/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef TORUS_TEST_CONTEST_H_
#define TORUS_TEST_CONTEST_H_

/* A count under the biased lock. It is in C, because C++17 cannot read the C11
 * atomics of src/base's headers. */

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct contest contest_t;

contest_t *contest_create(void);

void contest_destroy(contest_t *contest);

void contest_acquire(contest_t *contest);

bool contest_try(contest_t *contest);

void contest_release(contest_t *contest);

/* With the lock held: adds one, slowly enough to lose a race. Returns the sum.
 */
uint64_t contest_count(contest_t *contest);

/* Whether the holder came in by the bias. */
bool contest_is_biased(contest_t *contest);

#ifdef __cplusplus
}
#endif

#endif
