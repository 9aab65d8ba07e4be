/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "udp.h"

#include <base/clock.h>
#include <topology/route.h>

#include <errno.h>
#include <linux/errqueue.h>
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/ip_icmp.h>
#include <netinet/udp.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#define TORUS_UDP_HEADERS 28 /* IP and UDP */
#define TORUS_UDP_MIN_MTU 1280
#define TORUS_UDP_MAX     (UINT16_MAX - TORUS_UDP_HEADERS)

/* The kernel's limit on segments in one call. */
#define TORUS_UDP_MAX_SEGMENTS 64

/* Datagrams in one receive call. Each may be a whole merged burst. */
#define TORUS_UDP_BATCH  8
#define TORUS_UDP_BUFFER 65536

/* The most that a window holds; the kernel caps it at rmem_max or wmem_max. */
#define TORUS_UDP_SOCKET_BUFFER (8 << 20)

/* Refusals wait in the sockets' error queues, which are read this often. */
#define TORUS_UDP_ERROR_INTERVAL (5 * TORUS_MSEC)

/* For a port that does not tell its speed: 10 Gbit/s, in Mbit/s. */
#define TORUS_UDP_ASSUMED_SPEED 10000

/* Measured between namespaces joined by veth; see docs/performance.md. */
#define TORUS_UDP_LATENCY  3e-6
#define TORUS_UDP_OVERHEAD 0.5e-6


typedef struct {
    _Alignas(struct cmsghdr) char bytes[CMSG_SPACE(sizeof(int))];
} torus_udp_control_t;


typedef struct {
    torus_nic_t super;
    torus_membership_t membership;
    unsigned planes;

    /* One for each plane, so that packets stuck at a dead port fill only that
     * plane's buffer. attr.fd receives for all. */
    int senders[TORUS_NIC_MAX_PATHS];
    bool cannot_segment[TORUS_NIC_MAX_PATHS];

    unsigned batch; /* Datagrams to ask for next */
    uint64_t errors_due;
    bool has_sent; /* Since the error queues were last read */
    struct mmsghdr messages[TORUS_UDP_BATCH];
    struct iovec iov[TORUS_UDP_BATCH];
    torus_udp_control_t controls[TORUS_UDP_BATCH];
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

/* Sends one datagram, which the kernel cuts every segment bytes unless 0. */
static int torus_udp_send_datagram(int fd, struct msghdr *message,
                                   uint16_t segment)
{
    torus_udp_control_t control = {{0}};
    struct cmsghdr *header;
    int attempt;

    message->msg_control    = (segment > 0) ? control.bytes : NULL;
    message->msg_controllen = (segment > 0) ? CMSG_SPACE(sizeof(segment)) : 0;
    header                  = CMSG_FIRSTHDR(message);
    if (header != NULL) {
        header->cmsg_level = SOL_UDP;
        header->cmsg_type  = UDP_SEGMENT;
        header->cmsg_len   = CMSG_LEN(sizeof(segment));
        memcpy(CMSG_DATA(header), &segment, sizeof(segment));
    }

    /* The first failure may be an ICMP error about an earlier packet, perhaps
     * to another peer, which the socket reports once */
    for (attempt = 0; attempt < 2; ++attempt) {
        if (sendmsg(fd, message, 0) >= 0) {
            return 0;
        }

        if ((errno == EAGAIN) || (errno == ENOBUFS) || (errno == ENOMEM)) {
            return -EAGAIN;
        }
    }

    return (errno == ECONNREFUSED) ? -EAGAIN : -errno;
}

/* For a port without checksum offload. Once the first packet has gone, the
 * rest count as sent, and are lost if they are not. */
static int torus_udp_send_singly(int fd, struct msghdr *message,
                                 const torus_nic_burst_t *burst)
{
    struct iovec pieces[burst->iovcnt];
    struct iovec rest = burst->iov[0];
    size_t offset, size, left;
    unsigned next = 1;
    int error;

    message->msg_iov = pieces;
    for (offset = 0; offset < burst->length; offset += burst->packet_size) {
        left = burst->length - offset;
        left = (left < burst->packet_size) ? left : burst->packet_size;
        for (message->msg_iovlen = 0; left > 0; left -= size) {
            if (rest.iov_len == 0) {
                rest = burst->iov[next++];
            }

            size = (rest.iov_len < left) ? rest.iov_len : left;
            pieces[message->msg_iovlen++] = (struct iovec){rest.iov_base, size};
            rest = (struct iovec){(char *)rest.iov_base + size,
                                  rest.iov_len - size};
        }

        error = torus_udp_send_datagram(fd, message, 0);
        if (error != 0) {
            return (offset == 0) ? error : 0;
        }
    }

    return 0;
}

static int torus_udp_send(torus_nic_t *nic, const torus_nic_burst_t *burst,
                          uint64_t now)
{
    torus_udp_t *udp        = (torus_udp_t *)nic;
    struct sockaddr_in dest = torus_udp_address(udp, burst->dest, burst->plane);
    struct msghdr message   = {.msg_name    = &dest,
                               .msg_namelen = sizeof(dest),
                               .msg_iov     = (struct iovec *)burst->iov,
                               .msg_iovlen  = burst->iovcnt};
    int fd                  = udp->senders[burst->plane];
    int error;

    udp->has_sent = true;
    if (burst->length <= burst->packet_size) {
        return torus_udp_send_datagram(fd, &message, 0);
    }

    if (!udp->cannot_segment[burst->plane]) {
        error = torus_udp_send_datagram(fd, &message, burst->packet_size);
        if (error != -EIO) {
            /* Older kernels say this of a segment longer than the MTU */
            return (error == -EINVAL) ? -EMSGSIZE : error;
        }

        udp->cannot_segment[burst->plane] = true;
    }

    return torus_udp_send_singly(fd, &message, burst);
}

static bool torus_udp_is_refusal(struct msghdr *message)
{
    const struct cmsghdr *header = CMSG_FIRSTHDR(message);
    const struct sock_extended_err *error;

    if ((header == NULL) || (header->cmsg_type != IP_RECVERR)) {
        return false;
    }

    error = (const void *)CMSG_DATA(header);
    return (error->ee_origin == SO_EE_ORIGIN_ICMP) &&
           (error->ee_type == ICMP_DEST_UNREACH) &&
           (error->ee_code == ICMP_PORT_UNREACH);
}

/* Reads a socket's error queue up to its first refusal, if it has one. */
static bool torus_udp_read_refusal(int fd, struct iovec *quote,
                                   torus_nic_event_t *event)
{
    _Alignas(struct cmsghdr) char control[256];
    struct msghdr message;
    ssize_t length;

    do {
        message = (struct msghdr){.msg_iov        = quote,
                                  .msg_iovlen     = 1,
                                  .msg_control    = control,
                                  .msg_controllen = sizeof(control)};
        length  = recvmsg(fd, &message, MSG_ERRQUEUE);
    } while ((length >= 0) && !torus_udp_is_refusal(&message));

    *event = (torus_nic_event_t){.type   = TORUS_NIC_EVENT_REFUSED,
                                 .data   = quote->iov_base,
                                 .length = length};
    return length >= 0;
}

static unsigned torus_udp_poll_errors(torus_udp_t *udp,
                                      torus_nic_event_t *events, unsigned max,
                                      uint64_t now)
{
    struct pollfd fds[TORUS_NIC_MAX_PATHS + 1] = {
            {.fd = udp->super.attr.fd, .events = POLLIN}};
    unsigned plane, count = 0;

    for (plane = 0; plane < udp->planes; ++plane) {
        fds[plane + 1].fd = udp->senders[plane];
    }

    /* A peer's goodbye must be read before the refusals that follow it */
    poll(fds, udp->planes + 1, 0);
    if (fds[0].revents & POLLIN) {
        return 0;
    }

    for (plane = 0; plane < udp->planes; ++plane) {
        while ((fds[plane + 1].revents & POLLERR) && (count < max) &&
               torus_udp_read_refusal(udp->senders[plane], &udp->iov[count],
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

static torus_nic_event_t torus_udp_event(struct mmsghdr *message)
{
    const struct cmsghdr *header = CMSG_FIRSTHDR(&message->msg_hdr);
    int segment                  = (int)message->msg_len;

    if ((header != NULL) && (header->cmsg_type == UDP_GRO)) {
        memcpy(&segment, CMSG_DATA(header), sizeof(segment));
    }

    message->msg_hdr.msg_controllen = sizeof(torus_udp_control_t);
    return (torus_nic_event_t){.type   = TORUS_NIC_EVENT_PACKETS,
                               .data   = message->msg_hdr.msg_iov->iov_base,
                               .length = message->msg_len,
                               .packet_size = segment};
}

static unsigned torus_udp_poll(torus_nic_t *nic, torus_nic_event_t *events,
                               unsigned max, uint64_t now)
{
    torus_udp_t *udp = (torus_udp_t *)nic;
    int i, count;

    max   = (max < TORUS_UDP_BATCH) ? max : TORUS_UDP_BATCH;
    count = recvmmsg(nic->attr.fd, udp->messages,
                     (udp->batch < max) ? udp->batch : max, 0, NULL);

    /* Looking past a lone packet would only delay it */
    udp->batch = (count > 0) ? TORUS_UDP_BATCH : 1;
    if (count <= 0) {
        return (now >= udp->errors_due)
                       ? torus_udp_poll_errors(udp, events, max, now)
                       : 0;
    }

    for (i = 0; i < count; ++i) {
        events[i] = torus_udp_event(&udp->messages[i]);
    }

    return count;
}

static uint64_t torus_udp_arm(torus_nic_t *nic, uint64_t now)
{
    torus_udp_t *udp     = (torus_udp_t *)nic;
    struct pollfd socket = {.fd = nic->attr.fd, .events = POLLIN};

    udp->batch = TORUS_UDP_BATCH;
    if (poll(&socket, 1, 0) > 0) {
        return now;
    }

    return udp->has_sent ? (now + TORUS_UDP_ERROR_INTERVAL) : TORUS_NIC_NEVER;
}

static void torus_udp_close(torus_nic_t *nic)
{
    torus_udp_t *udp = (torus_udp_t *)nic;

    while (udp->planes > 0) {
        close(udp->senders[--udp->planes]);
    }

    if (nic->attr.fd >= 0) {
        close(nic->attr.fd);
    }

    free(udp->buffers);
    free(udp);
}

static const torus_nic_ops_t torus_udp_ops = {.close     = torus_udp_close,
                                              .paths     = torus_udp_paths,
                                              .node_name = torus_udp_node_name,
                                              .send      = torus_udp_send,
                                              .poll      = torus_udp_poll,
                                              .arm       = torus_udp_arm};

static int torus_udp_set(int fd, int level, int option, int value)
{
    return setsockopt(fd, level, option, &value, sizeof(value));
}

/* Returns a bound socket, or -1. */
static int torus_udp_socket(const struct sockaddr_in *address,
                            int buffer_option)
{
    int fd = socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    int error;

    if (fd < 0) {
        return -1;
    }

    if (torus_udp_set(fd, SOL_SOCKET, buffer_option, TORUS_UDP_SOCKET_BUFFER) ||
        bind(fd, (const struct sockaddr *)address, sizeof(*address))) {
        error = errno;
        close(fd);
        errno = error;
        return -1;
    }

    return fd;
}

static int torus_udp_open_receiver(torus_udp_t *udp)
{
    struct sockaddr_in address = {.sin_family = AF_INET};
    socklen_t length           = sizeof(address);
    torus_nic_attr_t *attr     = &udp->super.attr;
    unsigned i;

    udp->buffers = malloc((size_t)TORUS_UDP_BATCH * TORUS_UDP_BUFFER);
    if (udp->buffers == NULL) {
        return -1;
    }

    for (i = 0; i < TORUS_UDP_BATCH; ++i) {
        udp->iov[i] = (struct iovec){udp->buffers +
                                             ((size_t)i * TORUS_UDP_BUFFER),
                                     TORUS_UDP_BUFFER};
        udp->messages[i].msg_hdr =
                (struct msghdr){.msg_iov        = &udp->iov[i],
                                .msg_iovlen     = 1,
                                .msg_control    = &udp->controls[i],
                                .msg_controllen = sizeof(udp->controls[i])};
    }

    attr->fd = torus_udp_socket(&address, SO_RCVBUF);
    if ((attr->fd < 0) || torus_udp_set(attr->fd, SOL_UDP, UDP_GRO, 1) ||
        getsockname(attr->fd, (struct sockaddr *)&address, &length)) {
        return -1;
    }

    attr->addr.slot = ntohs(address.sin_port);
    return 0;
}

static int torus_udp_open_senders(torus_udp_t *udp)
{
    torus_nic_addr_t self = {.node = udp->membership.node};
    struct sockaddr_in address;
    int fd;

    while (udp->planes < (2 * udp->membership.shape.ndims)) {
        address = torus_udp_address(udp, self, udp->planes);
        fd      = torus_udp_socket(&address, SO_SNDBUF);
        if (fd < 0) {
            return -1;
        }

        /* Never fragment, and leave finding each path's MTU to the protocol */
        udp->senders[udp->planes++] = fd;
        if (torus_udp_set(fd, SOL_IP, IP_MTU_DISCOVER, IP_PMTUDISC_PROBE) ||
            torus_udp_set(fd, SOL_IP, IP_RECVERR, 1) ||
            torus_udp_set(fd, SOL_IP, IP_TTL, UINT8_MAX)) {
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

int torus_udp_open(const torus_membership_t *membership, torus_nic_t **nic_p)
{
    torus_udp_t *udp = calloc(1, sizeof(*udp));
    unsigned port;
    int error;

    if (udp == NULL) {
        return -ENOMEM;
    }

    udp->membership = *membership;
    udp->batch      = 1;
    udp->super.ops  = &torus_udp_ops;
    udp->super.attr = (torus_nic_attr_t){
            .fabric_id         = membership->fabric_id,
            .addr.node         = membership->node,
            .safe_packet       = TORUS_UDP_MIN_MTU - TORUS_UDP_HEADERS,
            .max_packet        = TORUS_UDP_MIN_MTU - TORUS_UDP_HEADERS,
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

    *nic_p = &udp->super;
    return 0;
}
