/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef TORUS_UDP_H_
#define TORUS_UDP_H_

/*
 * The NIC for hosts cabled port to port. A plane is a set of IP addresses that
 * the kernel forwards along that plane's routes, and a slot is a UDP port.
 */

#include <nic/torus_nic.h>
#include <topology/membership.h>

#ifdef __cplusplus
extern "C" {
#endif

extern const torus_nic_driver_t torus_udp_driver;

/* Returns 0 or a negated errno. Frames are used only where they are allowed. */
int torus_udp_open(const torus_membership_t *membership, bool use_frames,
                   torus_nic_t **nic_p);

#ifdef __cplusplus
}
#endif

#endif
