/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef TORUS_FRAMES_H_
#define TORUS_FRAMES_H_

/*
 * The short cut for processes with CAP_NET_RAW: a packet to a neighbour travels
 * in a bare Ethernet frame, into a ring that is polled with no system call.
 *
 * A frame could overtake a datagram, so only a burst that leads its path takes
 * one. It also needs a lease, by which the peer shows that it has a ring and
 * that frames reach it. Everything else stays with UDP.
 */

#include <nic/torus_nic.h>
#include <topology/membership.h>

#include <stdbool.h>

typedef struct torus_frames torus_frames_t;


/* Returns NULL where frames are not allowed. Otherwise attr->fd is replaced by
 * a descriptor that is readable for the frames and for the old one. */
torus_frames_t *torus_frames_create(const torus_membership_t *membership,
                                    torus_nic_attr_t *attr);

void torus_frames_destroy(torus_frames_t *frames);

/* In the child of a fork: closes its descriptors. */
void torus_frames_disown(torus_frames_t *frames);

/* Returns whether it took the burst. */
bool torus_frames_send(torus_frames_t *frames, const torus_nic_burst_t *burst,
                       uint64_t now);

/* As the NIC operation "poll". */
unsigned torus_frames_poll(torus_frames_t *frames, torus_nic_event_t *events,
                           unsigned max, uint64_t now);

#endif
