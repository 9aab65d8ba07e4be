/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef TORUSCTL_PACKET_H_
#define TORUSCTL_PACKET_H_

/* The packets that test a driver: this header, and then bytes that follow from
 * its number. */

#include <nic/torus_nic.h>

#include <stdbool.h>

#define TORUSCTL_PACKET_MAGIC 0x74736574u /* "test" */

enum {
    TORUSCTL_PACKET_BLANK   = 1 << 0, /* For timing: any bytes follow */
    TORUSCTL_PACKET_SLOW    = 1 << 1, /* The mirror lets its sender doze off */
    TORUSCTL_PACKET_LEADS   = 1 << 2, /* Has that hint, both ways */
    TORUSCTL_PACKET_DAMAGED = 1 << 3  /* It was, when the mirror got it */
};


typedef struct __attribute__((packed)) {
    uint32_t magic;
    uint32_t number;
    uint32_t stamp; /* The mirror's count of arrivals, from 1 */
    torus_nic_addr_t source;
    uint16_t length;
    uint8_t path; /* An index into the list of paths, both ways */
    uint8_t flags;
} torusctl_packet_t;


/* Writes the header and what follows it. */
void torusctl_packet_write(void *to, const torusctl_packet_t *header);

/* Whether there is a header at all. */
bool torusctl_packet_is_ours(const torusctl_packet_t *packet, size_t length);

bool torusctl_packet_is_intact(const torusctl_packet_t *packet, size_t length);

/* Where an event is cut into packets; never 0 unless it is empty. */
size_t torusctl_packet_stride(const torus_nic_event_t *event);

/* How many packets of this size the NIC takes in one burst. */
unsigned torusctl_packets_per_burst(const torus_nic_t *nic, size_t size);

/* Follows a poll that found nothing. It returns at once soon after traffic, and
 * otherwise sleeps briefly enough that a lost wake-up does no harm. */
void torusctl_packet_await(torus_nic_t *nic, uint64_t last_traffic);

#endif
