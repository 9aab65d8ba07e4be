/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef TORUS_ADAPTER_H_
#define TORUS_ADAPTER_H_

/*
 * Stands in for what a driver may leave out: the list of paths, the names of
 * nodes, wake-ups and gather. No other code has to ask whether they are there.
 */

#include "torus_nic.h"

#include <topology/shape.h>

/* Gives the NIC itself if it lacks nothing, or else one that owns it. Returns
 * 0, or a negated errno with the NIC still open. */
int torus_adapter_wrap(torus_nic_t *nic, const torus_shape_t *shape,
                       unsigned ignored, torus_nic_t **nic_p);

/* In the child of a fork, on any NIC that came from there: closes its
 * descriptors, which would make the parent seem alive. Nothing may follow. */
void torus_adapter_disown(torus_nic_t *nic);

#endif
