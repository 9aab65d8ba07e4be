/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef TORUSCTL_MIRROR_H_
#define TORUSCTL_MIRROR_H_

/* The far end of a driver's test: a process that returns every test packet. */

#include <nic/loader.h>

#include <sys/types.h>


typedef struct {
    pid_t pid; /* 0 unless it is our child */
    uint64_t fabric_id;
    torus_nic_addr_t addr;
    char error[TORUS_DRIVER_ERROR_MAX]; /* Empty if it runs */
} torusctl_mirror_t;


/* Makes this process a mirror, and prints its address. Returns an exit code,
 * and only on failure. */
int torusctl_mirror_run(const char *setting);

/* Starts one in a child, before this process has touched the driver. */
void torusctl_mirror_start(torusctl_mirror_t *mirror, const char *setting,
                           uint64_t timeout);

/* Kills the child. Returns the signal that had ended it before, or 0. */
int torusctl_mirror_stop(torusctl_mirror_t *mirror);

#endif
