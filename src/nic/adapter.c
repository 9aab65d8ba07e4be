/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "adapter.h"

#include <base/clock.h>
#include <base/iov.h>

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <unistd.h>

/* Without wake-ups a sleeper looks again after as long as it has been quiet:
 * no sooner than a timer's slack, and well before a peer starts to probe. */
#define TORUS_ADAPTER_NAP_MIN (50 * TORUS_USEC)
#define TORUS_ADAPTER_NAP_MAX TORUS_MSEC

/* Bursts that are copied stay within the first levels of cache. */
#define TORUS_ADAPTER_MAX_COPY 65536

#define TORUS_ADAPTER_SUPPLIES \
    (TORUS_NIC_MULTIPATH | TORUS_NIC_WAKEUP | TORUS_NIC_GATHER)


typedef struct {
    torus_nic_t super;
    torus_nic_t *inner;
    torus_shape_t shape;
    uint64_t last_traffic;
    bool may_have_more; /* The last poll returned events */
    char copy[];        /* Of a burst, without TORUS_NIC_GATHER */
} torus_adapter_t;


static bool torus_adapter_has(const torus_nic_t *nic, unsigned ability)
{
    return nic->attr.abilities & ability;
}

static void torus_adapter_close(torus_nic_t *nic)
{
    torus_nic_t *inner = ((torus_adapter_t *)nic)->inner;

    if (!torus_adapter_has(nic, TORUS_NIC_WAKEUP)) {
        close(nic->attr.fd);
    }

    inner->ops->close(inner);
    free(nic);
}

static unsigned torus_adapter_paths(torus_nic_t *nic, unsigned node,
                                    torus_nic_path_t paths[TORUS_NIC_MAX_PATHS])
{
    torus_adapter_t *adapter = (torus_adapter_t *)nic;
    torus_nic_t *inner       = adapter->inner;
    unsigned count;

    if (node >= torus_shape_nodes(&adapter->shape)) {
        return 0;
    }

    if (!torus_adapter_has(inner, TORUS_NIC_MULTIPATH)) {
        paths[0] = (torus_nic_path_t){.hops = node != nic->attr.addr.node};
        return 1;
    }

    count = inner->ops->paths(inner, node, paths);
    return torus_adapter_has(nic, TORUS_NIC_MULTIPATH) ? count : MIN(count, 1);
}

static void torus_adapter_node_name(torus_nic_t *nic, unsigned node, char *name,
                                    size_t max)
{
    torus_adapter_t *adapter = (torus_adapter_t *)nic;
    char text[TORUS_SHAPE_TEXT_MAX];

    if (adapter->inner->ops->node_name != NULL) {
        adapter->inner->ops->node_name(adapter->inner, node, name, max);
    } else {
        snprintf(name, max, "(%s)",
                 torus_shape_format_node(&adapter->shape, node, text));
    }
}

static int torus_adapter_send(torus_nic_t *nic, const torus_nic_burst_t *burst,
                              uint64_t now)
{
    torus_adapter_t *adapter = (torus_adapter_t *)nic;
    struct iovec whole       = {adapter->copy, burst->length};
    torus_nic_burst_t flat   = *burst;

    if (!torus_adapter_has(nic, TORUS_NIC_GATHER) && (burst->iovcnt > 1)) {
        torus_iov_join(adapter->copy, burst->iov, burst->iovcnt);
        flat.iov    = &whole;
        flat.iovcnt = 1;
    }

    adapter->last_traffic = now;
    return adapter->inner->ops->send(adapter->inner, &flat, now);
}

/* Returns how many events are left. */
static unsigned torus_adapter_drop_refusals(torus_nic_event_t *events,
                                            unsigned count)
{
    unsigned i, kept = 0;

    for (i = 0; i < count; ++i) {
        if (events[i].type != TORUS_NIC_EVENT_REFUSED) {
            events[kept++] = events[i];
        }
    }

    return kept;
}

static unsigned torus_adapter_poll(torus_nic_t *nic, torus_nic_event_t *events,
                                   unsigned max, uint64_t now)
{
    torus_adapter_t *adapter = (torus_adapter_t *)nic;
    unsigned count = adapter->inner->ops->poll(adapter->inner, events, max,
                                               now);

    adapter->may_have_more = count > 0;
    if (count > 0) {
        adapter->last_traffic = now;
    }

    return torus_adapter_has(nic, TORUS_NIC_REFUSALS)
                   ? count
                   : torus_adapter_drop_refusals(events, count);
}

static uint64_t torus_adapter_arm(torus_nic_t *nic, uint64_t now)
{
    torus_adapter_t *adapter = (torus_adapter_t *)nic;
    uint64_t quiet           = now - MIN(now, adapter->last_traffic);

    if (torus_adapter_has(nic, TORUS_NIC_WAKEUP)) {
        return adapter->inner->ops->arm(adapter->inner, now);
    }

    return adapter->may_have_more
                   ? now
                   : (now + MIN(MAX(quiet, TORUS_ADAPTER_NAP_MIN),
                                TORUS_ADAPTER_NAP_MAX));
}

static const torus_nic_ops_t torus_adapter_ops = {
        .close     = torus_adapter_close,
        .paths     = torus_adapter_paths,
        .node_name = torus_adapter_node_name,
        .send      = torus_adapter_send,
        .poll      = torus_adapter_poll,
        .arm       = torus_adapter_arm,
};

int torus_adapter_wrap(torus_nic_t *nic, const torus_shape_t *shape,
                       unsigned ignored, torus_nic_t **nic_p)
{
    torus_nic_attr_t attr = nic->attr;
    torus_adapter_t *adapter;
    size_t copy_size = 0;
    int ret;

    attr.abilities &= ~ignored;
    if ((ignored == 0) && (nic->ops->node_name != NULL) &&
        ((attr.abilities & TORUS_ADAPTER_SUPPLIES) == TORUS_ADAPTER_SUPPLIES)) {
        *nic_p = nic;
        return 0;
    }

    if (!(attr.abilities & TORUS_NIC_GATHER)) {
        copy_size       = MIN(attr.max_burst, TORUS_ADAPTER_MAX_COPY);
        attr.max_burst  = copy_size;
        attr.max_packet = MIN(attr.max_packet, copy_size);
    }

    adapter = malloc(sizeof(*adapter) + copy_size);
    if (adapter == NULL) {
        return -ENOMEM;
    }

    if (!(attr.abilities & TORUS_NIC_WAKEUP)) {
        attr.fd = eventfd(0, EFD_CLOEXEC); /* Never readable */
        if (attr.fd < 0) {
            ret = -errno;
            free(adapter);
            return ret;
        }
    }

    *adapter = (torus_adapter_t){.super = {&torus_adapter_ops, attr},
                                 .inner = nic,
                                 .shape = *shape};
    *nic_p   = &adapter->super;
    return 0;
}

void torus_adapter_disown(torus_nic_t *nic)
{
    if (nic->ops == &torus_adapter_ops) {
        if (!torus_adapter_has(nic, TORUS_NIC_WAKEUP)) {
            close(nic->attr.fd);
        }

        nic = ((torus_adapter_t *)nic)->inner;
    }

    if (nic->ops->disown != NULL) {
        nic->ops->disown(nic);
    } else if (torus_adapter_has(nic, TORUS_NIC_WAKEUP)) {
        close(nic->attr.fd);
    }
}
