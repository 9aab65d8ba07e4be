/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef TORUS_MACHINE_H_
#define TORUS_MACHINE_H_

/* What rings need to know of this machine. The first call loads its topology,
 * once for the process. */

#include <stddef.h>

/* The size for a ring: a power of two that leaves a core's own cache room for
 * the buffers being copied. */
size_t torus_machine_ring_size(void);

/* Asks for untouched memory to be placed near the cores this process runs on.
 */
void torus_machine_place_near(void *address, size_t length);

#endif
