/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef TORUS_CLOCK_H_
#define TORUS_CLOCK_H_

/* Times are nanoseconds throughout. */

#include <stdint.h>
#include <time.h>

#define TORUS_USEC  UINT64_C(1000)
#define TORUS_MSEC  (1000 * TORUS_USEC)
#define TORUS_SEC   (1000 * TORUS_MSEC)
#define TORUS_NEVER UINT64_MAX


static inline uint64_t torus_clock_now(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (now.tv_sec * TORUS_SEC) + now.tv_nsec;
}

/* The time left until a deadline, as ppoll takes it. */
static inline struct timespec torus_clock_until(uint64_t deadline, uint64_t now)
{
    uint64_t left = (deadline > now) ? (deadline - now) : 0;
    struct timespec span;

    span.tv_sec  = (time_t)(left / TORUS_SEC);
    span.tv_nsec = (long)(left % TORUS_SEC);
    return span;
}

#endif
