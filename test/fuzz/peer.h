/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef TORUS_FUZZ_PEER_H_
#define TORUS_FUZZ_PEER_H_

/*
 * The far side of a mock NIC, which takes the UDP driver's place: no packet
 * leaves the process. It follows what the rank sends closely enough to make
 * headers that are right, for a target to spoil.
 */

#include "rank.h"

#include <protocol/wire.h>

#define FUZZ_MAX_PACKET 65000


typedef struct __attribute__((packed)) {
    torus_wire_header_t header;
    char body[FUZZ_MAX_PACKET];
} fuzz_packet_t;


/* Opens the rank on a kind of NIC that the input chooses, and connects it. */
const fuzz_rank_t *fuzz_peer_open(fuzz_input_t *input);

/* The next packet in order on the plane, which acknowledges all that the rank
 * has sent. Returns where its "length" bytes of payload go. */
char *fuzz_peer_packet(fuzz_packet_t *packet, torus_packet_type_t type,
                       unsigned plane, size_t length);

/* The header of the rank's latest packet. */
torus_wire_header_t fuzz_peer_heard(void);

/* What the NIC's send returns from now on. */
void fuzz_peer_fail_sends(int error);

/* Queues a copy for the rank's next poll, unless too many wait. */
void fuzz_peer_raise(torus_nic_event_type_t type, const void *data,
                     size_t length, size_t packet_size);

#endif
