/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "frame_ring.h"
#include "frames.h"
#include "socket.h"

#include <base/clock.h>
#include <base/iov.h>
#include <topology/route.h>

#include <linux/capability.h>
#include <linux/if_ether.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/param.h>
#include <sys/syscall.h>

/* Closing a ring takes the kernel 30 ms, which a job that sends fewer packets
 * than this is spared. */
#define TORUS_FRAMES_WARM_UP 256

/* The longest that frames go on after they have stopped arriving. A lease is
 * renewed halfway. */
#define TORUS_FRAMES_LEASE (500 * TORUS_MSEC)

/* The peer's ring may be about to open, or it may never have one. */
#define TORUS_FRAMES_ASK_MIN TORUS_MSEC
#define TORUS_FRAMES_ASK_MAX (4 * TORUS_SEC)

/* In half a lease. Each holder has one packet on its way at most, so that the
 * ring cannot overflow. */
#define TORUS_FRAMES_GRANTS (TORUS_FRAME_CELLS / 4)

/* Peers that collide in the table take turns. */
#define TORUS_FRAMES_LEASES 61


typedef struct {
    int index; /* Of the interface; 0 where there is no cable */
    uint16_t neighbor;
    uint8_t planes; /* A bit for each that goes there by this cable */
} torus_frames_port_t;


typedef struct {
    uint64_t expires;
    uint64_t ask_due;
    uint64_t ask_delay;
    uint16_t slot;
    struct sockaddr_ll dest; /* The port, and once granted the peer's address */
} torus_lease_t;


struct torus_frames {
    torus_frame_ring_t ring;
    bool has_ring;
    unsigned warm_up; /* Packets still to send before the ring is opened */
    torus_nic_addr_t addr;
    int epoll_fd;
    unsigned grants_left;
    uint64_t grants_due;
    torus_frames_port_t ports[TORUS_MAX_PORTS];
    torus_lease_t leases[TORUS_FRAMES_LEASES];
};


static bool torus_frames_are_allowed(void)
{
    struct __user_cap_header_struct self = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {{0}};

    return (syscall(SYS_capget, &self, sets) == 0) &&
           (sets[CAP_TO_INDEX(CAP_NET_RAW)].effective &
            CAP_TO_MASK(CAP_NET_RAW));
}

static void torus_frames_port_init(torus_frames_port_t *port, unsigned number,
                                   const torus_membership_t *membership)
{
    const torus_shape_t *shape = &membership->shape;
    unsigned plane;

    port->index    = (int)if_nametoindex(membership->ports[number]);
    port->neighbor = torus_shape_neighbor(shape, membership->node, number);
    for (plane = 0; plane < (2 * shape->ndims); ++plane) {
        if (torus_route_port(shape, plane, membership->node, port->neighbor) ==
            number) {
            port->planes |= 1 << plane;
        }
    }
}

torus_frames_t *torus_frames_create(const torus_membership_t *membership,
                                    torus_nic_attr_t *attr)
{
    struct epoll_event event = {.events = EPOLLIN};
    torus_frames_t *frames;
    unsigned port;

    frames = torus_frames_are_allowed() ? calloc(1, sizeof(*frames)) : NULL;
    if (frames == NULL) {
        return NULL;
    }

    frames->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    if ((frames->epoll_fd < 0) ||
        (epoll_ctl(frames->epoll_fd, EPOLL_CTL_ADD, attr->fd, &event) != 0)) {
        torus_frames_destroy(frames);
        return NULL;
    }

    for (port = 0; port < TORUS_MAX_PORTS; ++port) {
        if (membership->ports[port][0] != '\0') {
            torus_frames_port_init(&frames->ports[port], port, membership);
        }
    }

    frames->warm_up = TORUS_FRAMES_WARM_UP;
    frames->addr    = attr->addr;
    attr->fd        = frames->epoll_fd;
    return frames;
}

void torus_frames_destroy(torus_frames_t *frames)
{
    if (frames->has_ring) {
        torus_frame_ring_close(&frames->ring);
    }

    if (frames->epoll_fd >= 0) {
        close(frames->epoll_fd);
    }

    free(frames);
}

void torus_frames_disown(torus_frames_t *frames)
{
    if (frames->has_ring) {
        close(frames->ring.fd);
    }

    close(frames->epoll_fd);
}

static torus_lease_t *torus_frames_lease(torus_frames_t *frames,
                                         const torus_frames_port_t *port,
                                         uint16_t slot)
{
    size_t key = ((size_t)slot * TORUS_MAX_PORTS) + (port - frames->ports);

    return &frames->leases[key % TORUS_FRAMES_LEASES];
}

static bool torus_lease_is_for(const torus_lease_t *lease,
                               const torus_frames_port_t *port, uint16_t slot)
{
    return (lease->slot == slot) && (lease->dest.sll_ifindex == port->index);
}

/* The burst is NULL but for a packet. */
static bool torus_frames_write(torus_frames_t *frames, torus_frame_kind_t kind,
                               const struct sockaddr_ll *link,
                               torus_nic_addr_t dest,
                               const torus_nic_burst_t *burst)
{
    struct {
        torus_frame_header_t header;
        char packet[TORUS_FRAME_MAX_PACKET];
    } frame;
    char *end = frame.packet;

    frame.header = (torus_frame_header_t){dest, frames->addr.slot, kind};
    if (burst != NULL) {
        end = torus_iov_join(end, burst->iov, burst->iovcnt);
    }

    /* Not through libc, where a thread could be cancelled holding our lock */
    return syscall(SYS_sendto, frames->ring.fd, &frame, end - (char *)&frame, 0,
                   link, sizeof(*link)) >= 0;
}

static void torus_frames_ask(torus_frames_t *frames, torus_lease_t *lease,
                             const torus_frames_port_t *port,
                             torus_nic_addr_t dest, uint64_t now)
{
    const struct sockaddr_ll cable = {
            .sll_family   = AF_PACKET,
            .sll_protocol = htons(TORUS_FRAME_ETHERTYPE),
            .sll_ifindex  = port->index,
            .sll_halen    = ETH_ALEN,
            .sll_addr     = {0xff, 0xff, 0xff, 0xff, 0xff, 0xff}};

    if (!torus_lease_is_for(lease, port, dest.slot)) {
        *lease = (torus_lease_t){.ask_delay = TORUS_FRAMES_ASK_MIN,
                                 .slot      = dest.slot,
                                 .dest      = cable};
    }

    lease->ask_due   = now + lease->ask_delay;
    lease->ask_delay = MIN(2 * lease->ask_delay, TORUS_FRAMES_ASK_MAX);
    torus_frames_write(frames, TORUS_FRAME_ASK, &cable, dest, NULL);
}

static bool torus_frames_are_warm(torus_frames_t *frames)
{
    if ((frames->warm_up > 0) && (--frames->warm_up == 0)) {
        frames->has_ring = torus_frame_ring_open(&frames->ring, frames->addr,
                                                 frames->epoll_fd);
    }

    return torus_frame_ring_is_open(&frames->ring);
}

bool torus_frames_send(torus_frames_t *frames, const torus_nic_burst_t *burst,
                       uint64_t now)
{
    const torus_frames_port_t *port = frames->ports;
    torus_lease_t *lease;

    if (!burst->leads ||
        (burst->length > MIN(burst->packet_size, TORUS_FRAME_MAX_PACKET))) {
        return false;
    }

    while ((port->index == 0) || (port->neighbor != burst->dest.node) ||
           !(port->planes & (1 << burst->plane))) {
        if (++port == (frames->ports + TORUS_MAX_PORTS)) {
            return false;
        }
    }

    if (!torus_frames_are_warm(frames)) {
        return false;
    }

    lease = torus_frames_lease(frames, port, burst->dest.slot);
    if (now >= lease->ask_due) {
        torus_frames_ask(frames, lease, port, burst->dest, now);
    }

    return torus_lease_is_for(lease, port, burst->dest.slot) &&
           (now < lease->expires) &&
           torus_frames_write(frames, TORUS_FRAME_PACKET, &lease->dest,
                              burst->dest, burst);
}

static void torus_frames_negotiate(torus_frames_t *frames,
                                   const torus_frames_port_t *port,
                                   const torus_frame_t *frame, uint64_t now)
{
    torus_nic_addr_t peer = {port->neighbor, frame->header->source_slot};
    torus_lease_t *lease  = torus_frames_lease(frames, port, peer.slot);

    if (now >= frames->grants_due) {
        frames->grants_due  = now + (TORUS_FRAMES_LEASE / 2);
        frames->grants_left = TORUS_FRAMES_GRANTS;
    }

    if ((frame->header->kind == TORUS_FRAME_ASK) && (frames->grants_left > 0)) {
        --frames->grants_left;
        torus_frames_write(frames, TORUS_FRAME_GRANT, frame->source, peer,
                           NULL);
    } else if ((frame->header->kind == TORUS_FRAME_GRANT) &&
               torus_lease_is_for(lease, port, peer.slot)) {
        lease->dest      = *frame->source;
        lease->expires   = now + TORUS_FRAMES_LEASE;
        lease->ask_due   = now + (TORUS_FRAMES_LEASE / 2);
        lease->ask_delay = TORUS_FRAMES_ASK_MIN;
    }
}

unsigned torus_frames_poll(torus_frames_t *frames, torus_nic_event_t *events,
                           unsigned max, uint64_t now)
{
    const torus_frames_port_t *port;
    torus_frame_t frame;
    unsigned count = 0;

    if (!torus_frame_ring_is_open(&frames->ring)) {
        return 0;
    }

    torus_frame_ring_release(&frames->ring);
    while ((count < max) && torus_frame_ring_read(&frames->ring, &frame)) {
        if (frame.header->kind == TORUS_FRAME_PACKET) {
            events[count++] =
                    (torus_nic_event_t){.type   = TORUS_NIC_EVENT_PACKETS,
                                        .data   = frame.header + 1,
                                        .length = frame.length};
            continue;
        }

        for (port = frames->ports; port < (frames->ports + TORUS_MAX_PORTS);
             ++port) {
            if (port->index == frame.source->sll_ifindex) {
                torus_frames_negotiate(frames, port, &frame, now);
            }
        }
    }

    return count;
}
