/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef TORUS_SENDER_H_
#define TORUS_SENDER_H_

/*
 * One plane's sending socket. While it sends to one peer only it is connected,
 * which saves a route lookup: a seventh of a small packet's latency.
 */

#include <nic/torus_nic.h>

#include <netinet/in.h>
#include <stdbool.h>


typedef struct {
    int fd;
    bool cannot_segment;
    bool connected;          /* To dest */
    struct sockaddr_in dest; /* Of the last burst */
    uint64_t connect_due;    /* If all bursts go there until then */
} torus_sender_t;


/* Returns 0, or -1 with errno set. */
int torus_sender_open(torus_sender_t *sender, struct sockaddr_in source);

void torus_sender_close(torus_sender_t *sender);

/* Returns what the NIC operation "send" does. */
int torus_sender_send(torus_sender_t *sender, const struct sockaddr_in *dest,
                      const torus_nic_burst_t *burst, uint64_t now);

/* Reads the error queue up to its first refusal, if it has one. */
bool torus_sender_read_refusal(torus_sender_t *sender, struct iovec *quote,
                               torus_nic_event_t *event);

#endif
