/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "packet.h"

#include <base/clock.h>

#include <poll.h>
#include <string.h>
#include <sys/param.h>

/* Longer than any round trip that is worth timing without a wake-up in it. */
#define TORUSCTL_PACKET_SPIN (100 * TORUS_USEC)
#define TORUSCTL_PACKET_NAP  TORUS_MSEC


/* A multiplicative hash, so that no shifted or stale byte passes for long. */
static uint8_t torusctl_packet_byte(uint32_t number, uint32_t offset)
{
    return (((number * 65599) + offset) * 2654435761u) >> 24;
}

void torusctl_packet_write(void *to, const torusctl_packet_t *header)
{
    uint32_t number = header->number, length = header->length, i;
    uint8_t *bytes = memcpy(to, header, sizeof(*header));

    if (!(header->flags & TORUSCTL_PACKET_BLANK)) {
        for (i = sizeof(*header); i < length; ++i) {
            bytes[i] = torusctl_packet_byte(number, i);
        }
    }
}

bool torusctl_packet_is_ours(const torusctl_packet_t *packet, size_t length)
{
    return (length >= sizeof(*packet)) &&
           (packet->magic == TORUSCTL_PACKET_MAGIC);
}

bool torusctl_packet_is_intact(const torusctl_packet_t *packet, size_t length)
{
    const uint8_t *bytes = (const uint8_t *)packet;
    uint8_t differences  = 0;
    uint32_t i;

    if (!torusctl_packet_is_ours(packet, length) ||
        (packet->length != length) || (packet->path >= TORUS_NIC_MAX_PATHS) ||
        (packet->flags & TORUSCTL_PACKET_DAMAGED)) {
        return false;
    }

    if (!(packet->flags & TORUSCTL_PACKET_BLANK)) {
        for (i = sizeof(*packet); i < length; ++i) {
            differences |= bytes[i] ^ torusctl_packet_byte(packet->number, i);
        }
    }

    return differences == 0;
}

size_t torusctl_packet_stride(const torus_nic_event_t *event)
{
    const torusctl_packet_t *first = event->data;
    size_t stride                  = event->packet_size;

    if ((stride == 0) && torusctl_packet_is_ours(first, event->length)) {
        stride = first->length;
    }

    return (stride == 0) ? event->length : MIN(stride, event->length);
}

unsigned torusctl_packets_per_burst(const torus_nic_t *nic, size_t size)
{
    return MAX(MIN(nic->attr.max_burst / size, nic->attr.max_burst_packets), 1);
}

void torusctl_packet_await(torus_nic_t *nic, uint64_t last_traffic)
{
    struct pollfd news = {.fd = nic->attr.fd, .events = POLLIN};
    uint64_t now       = torus_clock_now(), due;
    struct timespec nap;

    if (now > (last_traffic + TORUSCTL_PACKET_SPIN)) {
        due = nic->ops->arm(nic, now);
        nap = torus_clock_until(MIN(due, now + TORUSCTL_PACKET_NAP), now);
        ppoll(&news, 1, &nap, NULL);
    }
}
