/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

/*
 * A complete NIC driver. Its "hardware" is Unix datagram sockets, which model a
 * whole torus on one machine. Replace the socket calls with your queues.
 *
 *   cc -O2 -shared -fPIC $(pkg-config --cflags ucx-torus) unix_driver.c \
 *      -o libtorus_nic_unix.so
 *   export UCX_TORUS_NIC=$PWD/libtorus_nic_unix.so:2x2
 *   torusctl driver
 *   torusctl run -- mpirun -np 4 ./job
 */

#include <torus_nic.h>

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define UNIX_PACKET 4096
#define UNIX_BURST  16384
#define UNIX_BATCH  8 /* Datagrams in one poll */


/* A burst travels as one datagram, so that all of it is taken or none. */
typedef struct {
    uint32_t packet_size;
    char packets[UNIX_BURST];
} unix_datagram_t;

typedef struct {
    torus_nic_t super; /* Must come first */
    uint64_t fabric_id;
    unix_datagram_t received[UNIX_BATCH];

    /* The start of a refused packet, until poll has returned it */
    char quote[TORUS_NIC_QUOTE_SIZE];
    size_t quote_length;
} unix_nic_t;


/* An abstract name, which goes away with the socket's process. */
static struct sockaddr_un unix_address(const unix_nic_t *nic,
                                       torus_nic_addr_t addr)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};

    snprintf(address.sun_path + 1, sizeof(address.sun_path) - 1,
             "torus-example/%llx/%u/%u", (unsigned long long)nic->fabric_id,
             addr.node, addr.slot);
    return address;
}

static int unix_refuse(unix_nic_t *nic, const torus_nic_burst_t *burst)
{
    size_t room = sizeof(nic->quote), part;
    unsigned i;

    if (nic->quote_length > 0) {
        return -EAGAIN;
    }

    for (i = 0; i < burst->iovcnt; ++i, room -= part) {
        part = (burst->iov[i].iov_len < room) ? burst->iov[i].iov_len : room;
        memcpy(nic->quote + nic->quote_length, burst->iov[i].iov_base, part);
        nic->quote_length += part;
    }

    return 0;
}

static int unix_send(torus_nic_t *super, const torus_nic_burst_t *burst,
                     uint64_t now)
{
    unix_nic_t *nic         = (unix_nic_t *)super;
    struct sockaddr_un dest = unix_address(nic, burst->dest);
    uint32_t packet_size    = burst->packet_size;
    struct iovec iov[1 + TORUS_NIC_MAX_IOV];
    struct msghdr message = {.msg_name    = &dest,
                             .msg_namelen = sizeof(dest),
                             .msg_iov     = iov,
                             .msg_iovlen  = 1 + burst->iovcnt};

    (void)now;
    iov[0] = (struct iovec){&packet_size, sizeof(packet_size)};
    memcpy(iov + 1, burst->iov, burst->iovcnt * sizeof(*iov));
    if (sendmsg(super->attr.fd, &message, 0) >= 0) {
        return 0;
    } else if (errno == ECONNREFUSED) {
        return unix_refuse(nic, burst);
    }

    /* EAGAIN, from a full receiver, is what makes this NIC reliable */
    return ((errno == ENOBUFS) || (errno == ENOMEM)) ? -EAGAIN : -errno;
}

static unsigned unix_poll(torus_nic_t *super, torus_nic_event_t *events,
                          unsigned max, uint64_t now)
{
    const ssize_t header = offsetof(unix_datagram_t, packets);
    unix_nic_t *nic      = (unix_nic_t *)super;
    unix_datagram_t *datagram;
    unsigned count;
    ssize_t length;

    (void)now;
    for (count = 0; (count < max) && (count < UNIX_BATCH); ++count) {
        datagram = &nic->received[count];
        length   = recv(super->attr.fd, datagram, sizeof(*datagram), 0);
        if (length > header) {
            events[count] = (torus_nic_event_t){TORUS_NIC_EVENT_PACKETS,
                                                datagram->packets,
                                                length - header,
                                                datagram->packet_size};
        } else if (nic->quote_length > 0) {
            /* Only now, after whatever that peer sent before it closed */
            memcpy(datagram->packets, nic->quote, nic->quote_length);
            events[count]     = (torus_nic_event_t){TORUS_NIC_EVENT_REFUSED,
                                                    datagram->packets,
                                                    nic->quote_length, 0};
            nic->quote_length = 0;
        } else {
            break;
        }
    }

    return count;
}

/* The socket is readable while it holds packets, but knows of no refusal. */
static uint64_t unix_arm(torus_nic_t *super, uint64_t now)
{
    return (((unix_nic_t *)super)->quote_length > 0) ? now : TORUS_NIC_NEVER;
}

static void unix_close(torus_nic_t *super)
{
    close(super->attr.fd);
    free(super);
}

static const torus_nic_ops_t unix_ops = {.close = unix_close,
                                         .send  = unix_send,
                                         .poll  = unix_poll,
                                         .arm   = unix_arm};

/* Processes start at different slots, so that one is rarely reused soon. */
static int unix_take_slot(unix_nic_t *nic)
{
    torus_nic_attr_t *attr = &nic->super.attr;
    struct sockaddr_un address;
    unsigned attempt;

    for (attempt = 0; attempt <= UINT16_MAX; ++attempt) {
        attr->addr.slot = getpid() + attempt;
        address         = unix_address(nic, attr->addr);
        if (attr->addr.slot == TORUS_NIC_VACANT_SLOT) {
            continue;
        } else if (!bind(attr->fd, (void *)&address, sizeof(address))) {
            return 0;
        } else if (errno != EADDRINUSE) {
            return -errno;
        }
    }

    return -ENOSPC;
}

static int unix_open(const torus_nic_fabric_t *fabric, unsigned node,
                     torus_nic_t **nic_p)
{
    unix_nic_t *nic = calloc(1, sizeof(*nic));
    int error;

    if (nic == NULL) {
        return -ENOMEM;
    }

    nic->fabric_id  = fabric->id;
    nic->super.ops  = &unix_ops;
    nic->super.attr = (torus_nic_attr_t){
            .abilities = TORUS_NIC_RELIABLE | TORUS_NIC_ORDERED |
                         TORUS_NIC_WAKEUP | TORUS_NIC_GATHER |
                         TORUS_NIC_REFUSALS,
            .addr.node         = node,
            .safe_packet       = UNIX_PACKET,
            .max_packet        = UNIX_PACKET,
            .max_burst         = UNIX_BURST,
            .max_burst_packets = 64,
            .bandwidth         = 2e9,
            .latency           = 2e-6,
            .overhead          = 1e-6,
            .fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC,
                         0)};

    error = (nic->super.attr.fd < 0) ? -errno : unix_take_slot(nic);
    if (error != 0) {
        unix_close(&nic->super);
        return error;
    }

    *nic_p = &nic->super;
    return 0;
}

/* Real hardware would tell the shape, and this machine's node in it. */
static int unix_attach(torus_nic_fabric_t *fabric, const char *options)
{
    unsigned dim = 0;
    char *end;

    fabric->node = TORUS_NIC_ANY_NODE;
    fabric->id   = getuid();
    do {
        fabric->side[dim] = strtoul(options, &end, 10);
        fabric->id        = (fabric->id * 65599) + fabric->side[dim];
        options           = end + 1;
    } while ((fabric->side[dim] > 0) && (*end == 'x') &&
             (++dim < TORUS_NIC_MAX_DIMS));

    if ((*end != '\0') || (fabric->side[dim] == 0)) {
        fabric->problem = "expected a shape after the colon, such as 2x2";
        return -EINVAL;
    }

    return 0;
}

const torus_nic_driver_t torus_nic_driver = {.version = TORUS_NIC_VERSION,
                                             .attach  = unix_attach,
                                             .open    = unix_open};
