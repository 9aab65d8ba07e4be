/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

/* The example driver, with the flaw that the variable FLAW names. */

#define torus_nic_driver sound_driver
/* NOLINTNEXTLINE(bugprone-suspicious-include): its functions are static */
#include "../../../examples/unix_driver.c"
#undef torus_nic_driver

#include <signal.h>
#include <stdbool.h>
#include <sys/eventfd.h>

torus_nic_driver_t torus_nic_driver;

static torus_nic_ops_t broken_ops;
static int broken_socket;


static bool flaw_is(const char *name)
{
    return strcmp(getenv("FLAW") ?: "", name) == 0;
}

/* The example finds its socket in attr.fd, where a flaw may put another. */
static void broken_swap_fd(torus_nic_t *nic)
{
    int fd = nic->attr.fd;

    if (flaw_is("sleepy") || flaw_is("restless")) {
        nic->attr.fd  = broken_socket;
        broken_socket = fd;
    }
}

static int broken_send(torus_nic_t *nic, const torus_nic_burst_t *burst,
                       uint64_t now)
{
    struct iovec whole     = {burst->iov->iov_base, burst->length};
    torus_nic_burst_t copy = *burst;
    int error;

    if (flaw_is("ungathered")) {
        copy.iov    = &whole;
        copy.iovcnt = 1;
    } else if (flaw_is("uncut")) {
        copy.packet_size = copy.length;
    } else if (flaw_is("short") && (burst->packet_size == UNIX_PACKET)) {
        return 0;
    }

    broken_swap_fd(nic);
    error = unix_send(nic, &copy, now);
    if (flaw_is("repeating") && (burst->length == UNIX_PACKET)) {
        unix_send(nic, &copy, now);
    }

    broken_swap_fd(nic);
    while ((error == -EAGAIN) && flaw_is("blocking")) {
        pause();
    }

    if (flaw_is("silent")) {
        ((unix_nic_t *)nic)->quote_length = 0;
    }

    return ((error == -EAGAIN) && flaw_is("dropping")) ? 0 : error;
}

static unsigned broken_poll(torus_nic_t *nic, torus_nic_event_t *events,
                            unsigned max, uint64_t now)
{
    torus_nic_event_t first;
    unsigned count;

    broken_swap_fd(nic);
    count = unix_poll(nic, events, flaw_is("greedy") ? UNIX_BATCH : max, now);
    broken_swap_fd(nic);
    if (count == 0) {
        return 0;
    }

    first = events[0];
    if (flaw_is("altering")) {
        ((char *)first.data)[first.length - 1] ^= first.length > 1000;
    } else if (flaw_is("overtaking")) {
        events[0]         = events[count - 1];
        events[count - 1] = first;
    } else if (flaw_is("misquoting") &&
               (first.type == TORUS_NIC_EVENT_REFUSED)) {
        events[0].length = TORUS_NIC_QUOTE_SIZE - 1;
    } else if (flaw_is("crashing")) {
        raise(SIGALRM); /* Leaves no core */
    }

    return count;
}

static unsigned broken_paths(torus_nic_t *nic, unsigned node,
                             torus_nic_path_t paths[TORUS_NIC_MAX_PATHS])
{
    paths[0] = paths[1] = (torus_nic_path_t){.hops = node !=
                                                     nic->attr.addr.node};
    return 1 + paths[0].hops;
}

static void broken_close(torus_nic_t *nic)
{
    if (!flaw_is("leaking")) {
        unix_close(nic);
    }
}

static void broken_disown(torus_nic_t *nic)
{
    if (!flaw_is("clinging")) {
        close(nic->attr.fd);
    }
}

static int broken_open(const torus_nic_fabric_t *fabric, unsigned node,
                       torus_nic_t **nic_p)
{
    int error = unix_open(fabric, node, nic_p);
    torus_nic_attr_t *attr;

    if (error != 0) {
        return error;
    }

    (*nic_p)->ops = &broken_ops;
    attr          = &(*nic_p)->attr;
    if (flaw_is("no-paths") || flaw_is("twin-paths")) {
        attr->abilities |= TORUS_NIC_MULTIPATH;
    } else if (flaw_is("tiny")) {
        attr->safe_packet = TORUS_NIC_MIN_PACKET - 1;
    } else if (flaw_is("plain")) { /* No flaw: the least that a driver can be */
        attr->abilities   = 0;
        attr->safe_packet = attr->max_packet = TORUS_NIC_MIN_PACKET;
        attr->max_burst_packets              = 1;
    } else if ((flaw_is("sleepy") || flaw_is("restless")) && !broken_socket) {
        broken_socket = attr->fd;
        attr->fd      = eventfd(flaw_is("restless"), 0);
    }

    return 0;
}

static int broken_attach(torus_nic_fabric_t *fabric, const char *options)
{
    int error = unix_attach(fabric, options);

    fabric->id += flaw_is("lonely") ? getpid() : 0;
    return error;
}

static void __attribute__((constructor)) broken_init(void)
{
    torus_nic_driver = (torus_nic_driver_t){
            .version = TORUS_NIC_VERSION + flaw_is("version"),
            .attach  = flaw_is("no-attach") ? NULL : broken_attach,
            .open    = flaw_is("no-open") ? NULL : broken_open};
    broken_ops = (torus_nic_ops_t){
            .close  = flaw_is("no-close") ? NULL : broken_close,
            .paths  = flaw_is("twin-paths") ? broken_paths : NULL,
            .send   = flaw_is("no-send") ? NULL : broken_send,
            .poll   = flaw_is("no-poll") ? NULL : broken_poll,
            .arm    = (flaw_is("no-arm") || flaw_is("plain")) ? NULL : unix_arm,
            .disown = broken_disown};
}
