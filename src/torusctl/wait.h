/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef TORUSCTL_WAIT_H_
#define TORUSCTL_WAIT_H_

/* Deadlines, in milliseconds as poll() takes them. */

#include <stdbool.h>
#include <stdint.h>


uint64_t torusctl_now_ms(void);

/* 0 once the deadline has passed. */
int torusctl_ms_until(uint64_t deadline_ms);

/* Waits for input. Returns false once the deadline has passed. */
bool torusctl_await(int fd, uint64_t deadline_ms);

#endif
