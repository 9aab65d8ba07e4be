/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "channel.h"

#include <local/local.h>

#include <stdlib.h>
#include <sys/random.h>


struct channel {
    torus_link_t link;
    torus_local_t local;
    channel_reader_t reader;
    void *arg;
};


static torus_link_t *channel_lookup(torus_local_t *local, uint64_t token,
                                    uint64_t name)
{
    return &ucs_container_of(local, channel_t, local)->link;
}

static void channel_deliver(torus_link_t *link, torus_tag_t tag, void *payload)
{
    channel_t *channel = ucs_container_of(link, channel_t, link);

    channel->reader(channel->arg, payload, torus_tag_length(tag));
}

static void channel_ended(torus_link_t *link)
{
    abort();
}

channel_t *channel_open(channel_reader_t reader, void *arg)
{
    static const torus_local_callbacks_t callbacks = {.lookup = channel_lookup,
                                                      .deliver =
                                                              channel_deliver,
                                                      .ended = channel_ended};
    channel_t *channel = calloc(1, sizeof(*channel));
    uint64_t name;

    if ((channel == NULL) || (getrandom(&name, sizeof(name), 0) < 0) ||
        (torus_local_init(&channel->local, &callbacks, 1, name,
                          TORUS_RING_MIN_SIZE) != 0)) {
        free(channel);
        return NULL;
    }

    channel->reader = reader;
    channel->arg    = arg;
    torus_link_init(&channel->link, &channel->local, 1, name);

    /* Makes the ring, and takes it from the post */
    channel_reserve(channel, 0);
    torus_local_tend(&channel->local, torus_clock_now());
    return channel;
}

void channel_close(channel_t *channel)
{
    torus_link_cleanup(&channel->link);
    torus_local_cleanup(&channel->local);
    free(channel);
}

void *channel_reserve(channel_t *channel, size_t length)
{
    return torus_link_reserve(&channel->link, length);
}

void channel_commit(channel_t *channel, size_t length)
{
    torus_link_commit(&channel->link, torus_tag(0, length));
}

void channel_drain(channel_t *channel)
{
    while (torus_local_poll(&channel->local, channel_deliver) > 0) {
    }
}

uint64_t channel_forge_header(channel_t *channel, const void *address,
                              unsigned laps)
{
    const torus_writer_t *writer = &channel->link.writer;
    uint64_t start               = (writer->head & ~(uint64_t)writer->mask) +
                     (laps * (writer->mask + UINT64_C(1)));

    return ((uint64_t)torus_ring_stamp(
                    start + ((const char *)address - writer->ring->data))
            << 32) |
           torus_tag(0, 1);
}
