/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "wait.h"

#include <base/clock.h>

#include <poll.h>


uint64_t torusctl_now_ms(void)
{
    return torus_clock_now() / TORUS_MSEC;
}

int torusctl_ms_until(uint64_t deadline_ms)
{
    uint64_t now = torusctl_now_ms();

    return (now < deadline_ms) ? (int)(deadline_ms - now) : 0;
}

bool torusctl_await(int fd, uint64_t deadline_ms)
{
    struct pollfd request = {.fd = fd, .events = POLLIN};
    int timeout           = torusctl_ms_until(deadline_ms);

    return (timeout > 0) && (poll(&request, 1, timeout) != 0);
}
