/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "udp.h"
#include "frames.h"
#include "sender.h"
#include "socket.h"

#include <base/clock.h>
#include <topology/route.h>

#include <errno.h>
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/udp.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#define TORUS_UDP_HEADERS 28 /* IP and UDP */
#define TORUS_UDP_MAX     (UINT16_MAX - TORUS_UDP_HEADERS)

/* The kernel's limit on segments in one call. */
#define TORUS_UDP_MAX_SEGMENTS 64

/* Datagrams in one receive call. Each may be a whole merged burst. */
#define TORUS_UDP_BATCH  8
#define TORUS_UDP_BUFFER 65536

/* Refusals wait in the sockets' error queues, which are read this often. */
#define TORUS_UDP_ERROR_INTERVAL (5 * TORUS_MSEC)

/* While frames are coming, the socket is read only this often, since a frame
 * must wait for the system call; and after a frame, only to be fair. */
#define TORUS_UDP_FRAMES_RECENT (20 * TORUS_USEC)
#define TORUS_UDP_FRAMES_GAP    (2 * TORUS_USEC)

/* For a port that does not tell its speed: 10 Gbit/s, in Mbit/s. */
#define TORUS_UDP_ASSUMED_SPEED 10000

/* Measured between namespaces joined by veth. */
#define TORUS_UDP_LATENCY  3e-6
#define TORUS_UDP_OVERHEAD 0.5e-6


typedef struct {
    torus_nic_t super;
    torus_membership_t membership;
    unsigned planes;

    /* One for each plane, so that packets stuck at a dead port fill only that
     * plane's buffer. One socket receives for all. */
    int receiver;
    torus_sender_t senders[TORUS_NIC_MAX_PATHS];
    uint8_t turns[TORUS_NIC_MAX_PATHS]; /* Bare headers sent on each plane */

    torus_frames_t *frames; /* NULL where they are not allowed */
    uint64_t last_frame;
    uint64_t last_read; /* Of the socket */

    bool streaming; /* The last poll found packets */
    uint64_t errors_due;
    bool has_sent; /* Since the error queues were last read */
    struct mmsghdr messages[TORUS_UDP_BATCH];
    struct iovec iov[TORUS_UDP_BATCH];

    char *buffers;
} torus_udp_t;


static struct sockaddr_in
torus_udp_address(const torus_udp_t *udp, torus_nic_addr_t addr, unsigned plane)
{
    uint32_t ip = torus_membership_address(&udp->membership, addr.node, plane);

    return (struct sockaddr_in){.sin_family = AF_INET,
                                .sin_port   = htons(addr.slot),
                                .sin_addr   = {htonl(ip)}};
}

static unsigned torus_udp_paths(torus_nic_t *nic, unsigned node,
                                torus_nic_path_t paths[TORUS_NIC_MAX_PATHS])
{
    const torus_membership_t *membership = &((torus_udp_t *)nic)->membership;

    return torus_route_paths(&membership->shape, membership->node, node, paths);
}

static void torus_udp_node_name(torus_nic_t *nic, unsigned node, char *name,
                                size_t max)
{
    torus_membership_node_name(&((torus_udp_t *)nic)->membership, node, name,
                               max);
}

static int torus_udp_send(torus_nic_t *nic, const torus_nic_burst_t *burst,
                          uint64_t now)
{
    torus_udp_t *udp        = (torus_udp_t *)nic;
    struct sockaddr_in dest = torus_udp_address(udp, burst->dest, burst->plane);
    unsigned source;

    if ((udp->frames != NULL) && torus_frames_send(udp->frames, burst, now)) {
        return 0;
    }

    udp->has_sent = true;

    /* A refusal returns in the plane of the source address, over other cables
     * than the packet took. So that one gets through whichever are cut, the
     * bare headers that a silent peer is asked with try each source in turn. */
    if (burst->length <= TORUS_NIC_QUOTE_SIZE) {
        source = (burst->plane + udp->turns[burst->plane]++) % udp->planes;
        if (torus_sender_send(&udp->senders[source], &dest, burst, now) == 0) {
            return 0;
        }
    }

    return torus_sender_send(&udp->senders[burst->plane], &dest, burst, now);
}

static unsigned torus_udp_poll_errors(torus_udp_t *udp,
                                      torus_nic_event_t *events, unsigned max,
                                      uint64_t now)
{
    struct pollfd fds[TORUS_NIC_MAX_PATHS + 1] = {
            {.fd = udp->receiver, .events = POLLIN}};
    unsigned plane, count = 0;

    for (plane = 0; plane < udp->planes; ++plane) {
        fds[plane + 1].fd = udp->senders[plane].fd;
    }

    /* A peer's goodbye must be read before the refusals that follow it */
    poll(fds, udp->planes + 1, 0);
    if (fds[0].revents & POLLIN) {
        return 0;
    }

    for (plane = 0; plane < udp->planes; ++plane) {
        while ((fds[plane + 1].revents & POLLERR) && (count < max) &&
               torus_sender_read_refusal(&udp->senders[plane], &udp->iov[count],
                                         &events[count])) {
            ++count;
        }
    }

    if (count < max) {
        udp->errors_due = now + TORUS_UDP_ERROR_INTERVAL;
        udp->has_sent   = false;
    }

    return count;
}

/* Returns how many datagrams came. Not through libc, whose cancellation points
 * cost two atomic instructions a poll. */
static long torus_udp_receive(torus_udp_t *udp, unsigned max)
{
    int fd = udp->receiver;
    long length;

    if (udp->streaming) {
        return syscall(SYS_recvmmsg, fd, udp->messages, max, 0, NULL);
    }

    /* The plainest call, since looking past a lone packet only delays it */
    length = syscall(SYS_recvfrom, fd, udp->buffers, TORUS_UDP_BUFFER, 0, NULL,
                     NULL);
    udp->messages[0].msg_len = length;
    return length >= 0;
}

static unsigned torus_udp_poll_socket(torus_udp_t *udp,
                                      torus_nic_event_t *events, unsigned max,
                                      uint64_t now)
{
    long i, count;

    max   = (max < TORUS_UDP_BATCH) ? max : TORUS_UDP_BATCH;
    count = torus_udp_receive(udp, max);

    udp->streaming = count > 0;
    if (count <= 0) {
        return (now >= udp->errors_due)
                       ? torus_udp_poll_errors(udp, events, max, now)
                       : 0;
    }

    /* Asking where the kernel joined packets would take the slower call */
    for (i = 0; i < count; ++i) {
        events[i] = (torus_nic_event_t){.type   = TORUS_NIC_EVENT_PACKETS,
                                        .data   = udp->iov[i].iov_base,
                                        .length = udp->messages[i].msg_len};
    }

    return count;
}

static unsigned torus_udp_poll_both(torus_udp_t *udp, torus_nic_event_t *events,
                                    unsigned max, uint64_t now)
{
    unsigned frames = torus_frames_poll(udp->frames, events, max, now);
    torus_nic_event_t datagrams[TORUS_UDP_BATCH];
    uint64_t gap = 0;
    unsigned count;

    if (frames > 0) {
        udp->last_frame = now;
        gap             = TORUS_UDP_FRAMES_RECENT;
    } else if (now < (udp->last_frame + TORUS_UDP_FRAMES_RECENT)) {
        gap = TORUS_UDP_FRAMES_GAP;
    }

    if ((frames == max) ||
        (!udp->streaming && (now < (udp->last_read + gap)))) {
        return frames;
    }

    udp->last_read = now;
    count          = torus_udp_poll_socket(udp, datagrams, max - frames, now);

    /* A frame that led these datagrams may have come since we looked */
    if ((count > 0) && (frames == 0)) {
        frames = torus_frames_poll(udp->frames, events, max - count, now);
    }

    memcpy(events + frames, datagrams, count * sizeof(*events));
    return frames + count;
}

static unsigned torus_udp_poll(torus_nic_t *nic, torus_nic_event_t *events,
                               unsigned max, uint64_t now)
{
    torus_udp_t *udp = (torus_udp_t *)nic;

    return (udp->frames != NULL) ? torus_udp_poll_both(udp, events, max, now)
                                 : torus_udp_poll_socket(udp, events, max, now);
}

static uint64_t torus_udp_arm(torus_nic_t *nic, uint64_t now)
{
    torus_udp_t *udp     = (torus_udp_t *)nic;
    struct pollfd socket = {.fd = nic->attr.fd, .events = POLLIN};

    udp->streaming = true;
    if (poll(&socket, 1, 0) > 0) {
        return now;
    }

    return udp->has_sent ? (now + TORUS_UDP_ERROR_INTERVAL) : TORUS_NIC_NEVER;
}

static void torus_udp_close_sockets(torus_udp_t *udp)
{
    while (udp->planes > 0) {
        torus_sender_close(&udp->senders[--udp->planes]);
    }

    if (udp->receiver >= 0) {
        close(udp->receiver);
    }
}

static void torus_udp_disown(torus_nic_t *nic)
{
    torus_udp_t *udp = (torus_udp_t *)nic;

    torus_udp_close_sockets(udp);
    if (udp->frames != NULL) {
        torus_frames_disown(udp->frames);
    }
}

static void torus_udp_close(torus_nic_t *nic)
{
    torus_udp_t *udp = (torus_udp_t *)nic;

    torus_udp_close_sockets(udp);
    if (udp->frames != NULL) {
        torus_frames_destroy(udp->frames);
    }

    free(udp->buffers);
    free(udp);
}

static const torus_nic_ops_t torus_udp_ops = {.close     = torus_udp_close,
                                              .paths     = torus_udp_paths,
                                              .node_name = torus_udp_node_name,
                                              .send      = torus_udp_send,
                                              .poll      = torus_udp_poll,
                                              .arm       = torus_udp_arm,
                                              .disown    = torus_udp_disown};

static int torus_udp_open_receiver(torus_udp_t *udp)
{
    struct sockaddr_in address = {.sin_family = AF_INET};
    torus_nic_attr_t *attr     = &udp->super.attr;
    unsigned i;

    udp->buffers = malloc((size_t)TORUS_UDP_BATCH * TORUS_UDP_BUFFER);
    if (udp->buffers == NULL) {
        return -1;
    }

    for (i = 0; i < TORUS_UDP_BATCH; ++i) {
        udp->iov[i]              = (struct iovec){udp->buffers +
                                                          ((size_t)i * TORUS_UDP_BUFFER),
                                                  TORUS_UDP_BUFFER};
        udp->messages[i].msg_hdr = (struct msghdr){.msg_iov    = &udp->iov[i],
                                                   .msg_iovlen = 1};
    }

    udp->receiver = torus_socket_open(&address, SO_RCVBUF);
    attr->fd      = udp->receiver;
    if ((attr->fd < 0) || torus_socket_set(attr->fd, SOL_UDP, UDP_GRO, 1)) {
        return -1;
    }

    attr->addr.slot = ntohs(address.sin_port);
    return 0;
}

static int torus_udp_open_senders(torus_udp_t *udp)
{
    torus_nic_addr_t self = {.node = udp->membership.node};

    for (; udp->planes < (2 * udp->membership.shape.ndims); ++udp->planes) {
        if (torus_sender_open(&udp->senders[udp->planes],
                              torus_udp_address(udp, self, udp->planes)) != 0) {
            return -1;
        }
    }

    return 0;
}

/* Adds a cabled port's MTU and speed to the attributes. */
static void torus_udp_measure_port(torus_nic_attr_t *attr, const char *name)
{
    struct ethtool_cmd link = {.cmd = ETHTOOL_GSET};
    uint32_t speed          = TORUS_UDP_ASSUMED_SPEED;
    struct ifreq request    = {0};
    size_t packet;

    memcpy(request.ifr_name, name, IF_NAMESIZE);
    if (ioctl(attr->fd, SIOCGIFMTU, &request) == 0) {
        packet           = request.ifr_mtu - TORUS_UDP_HEADERS;
        packet           = (packet < TORUS_UDP_MAX) ? packet : TORUS_UDP_MAX;
        attr->max_packet = (packet > attr->max_packet) ? packet
                                                       : attr->max_packet;
    }

    request.ifr_data = (void *)&link;
    if ((ioctl(attr->fd, SIOCETHTOOL, &request) == 0) &&
        ((int32_t)ethtool_cmd_speed(&link) > 0)) {
        speed = ethtool_cmd_speed(&link);
    }

    attr->bandwidth += speed * 1e6 / 8;
}

int torus_udp_open(const torus_membership_t *membership, bool use_frames,
                   torus_nic_t **nic_p)
{
    torus_udp_t *udp = calloc(1, sizeof(*udp));
    unsigned port;
    int error;

    if (udp == NULL) {
        return -ENOMEM;
    }

    udp->membership = *membership;
    udp->receiver   = -1;

    udp->super.ops  = &torus_udp_ops;
    udp->super.attr = (torus_nic_attr_t){
            .abilities = TORUS_NIC_MULTIPATH | TORUS_NIC_WAKEUP |
                         TORUS_NIC_GATHER | TORUS_NIC_REFUSALS,
            .addr.node         = membership->node,
            .safe_packet       = TORUS_MIN_MTU - TORUS_UDP_HEADERS,
            .max_packet        = TORUS_MIN_MTU - TORUS_UDP_HEADERS,
            .max_burst         = TORUS_UDP_MAX,
            .max_burst_packets = TORUS_UDP_MAX_SEGMENTS,
            .latency           = TORUS_UDP_LATENCY,
            .overhead          = TORUS_UDP_OVERHEAD,
            .fd                = -1};

    if (torus_udp_open_receiver(udp) || torus_udp_open_senders(udp)) {
        error = errno;
        torus_udp_close(&udp->super);
        return -error;
    }

    for (port = 0; port < TORUS_MAX_PORTS; ++port) {
        if (membership->ports[port][0] != '\0') {
            torus_udp_measure_port(&udp->super.attr, membership->ports[port]);
        }
    }

    if (use_frames) {
        udp->frames = torus_frames_create(membership, &udp->super.attr);
    }

    *nic_p = &udp->super;
    return 0;
}
