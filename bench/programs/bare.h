/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef BARE_H_
#define BARE_H_

/*
 * The floors: the least work that moves bytes between two ranks by one means,
 * with no headers, matching, checks or recovery. MPI only sets them up.
 */

#include <stddef.h>

typedef struct {
    const char *name;

    /* Called by both ranks. */
    void (*open)(int rank);

    /* Sends and receives so many messages of one size, at the same time. */
    void (*transfer)(char *outbox, char *inbox, size_t size, int sends,
                     int receives);
} bare_t;


extern const bare_t bare_line;   /* One cache line for both directions */
extern const bare_t bare_ring;   /* Two copies, through shared memory */
extern const bare_t bare_kernel; /* One copy, by process_vm_readv and writev */
extern const bare_t bare_udp;    /* With segmentation offload both ways */
extern const bare_t bare_frames; /* A packet ring; needs CAP_NET_RAW */

#endif
