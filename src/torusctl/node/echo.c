/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "echo.h"

#include "torusctl.h"

#include <netinet/ip_icmp.h>
#include <string.h>
#include <unistd.h>

/* Holds a burst of replies, and requests that wait for ARP on a dead cable. */
#define TORUSCTL_ECHO_BUFFER (8 << 20)


typedef struct {
    struct icmphdr icmp;
    uint32_t tag;
} torusctl_echo_t;


uint16_t torusctl_checksum(const void *data, size_t length)
{
    uint32_t sum = 0;
    uint16_t word;
    size_t i;

    for (i = 0; i < length; i += sizeof(word)) {
        memcpy(&word, (const char *)data + i, sizeof(word));
        sum += word;
        sum = (sum & UINT16_MAX) + (sum >> 16);
    }

    return ~sum;
}

int torusctl_echo_open(void)
{
    int fd   = socket(AF_INET, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC,
                      IPPROTO_ICMP);
    int size = TORUSCTL_ECHO_BUFFER;

    if (fd < 0) {
        return socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC,
                      IPPROTO_ICMP);
    }

    setsockopt(fd, SOL_SOCKET, SO_RCVBUFFORCE, &size, sizeof(size));
    setsockopt(fd, SOL_SOCKET, SO_SNDBUFFORCE, &size, sizeof(size));
    return fd;
}

void torusctl_echo_send(int fd, uint32_t source, uint32_t dest, size_t length,
                        uint32_t tag)
{
    static char zeros[TORUSCTL_ECHO_MAX_LENGTH]; /* They add nothing to a sum */
    torusctl_echo_t echo   = {.icmp.type       = ICMP_ECHO,
                              .icmp.un.echo.id = getpid(),
                              .tag             = tag};
    struct iovec iov[]     = {{&echo, sizeof(echo)},
                              {zeros,
                               length - sizeof(struct iphdr) - sizeof(echo)}};
    struct in_pktinfo from = {.ipi_spec_dst.s_addr = htonl(source)};
    struct sockaddr_in to  = {.sin_family      = AF_INET,
                              .sin_addr.s_addr = htonl(dest)};
    union {
        struct cmsghdr header;
        char space[CMSG_SPACE(sizeof(from))];
    } control             = {.header = {.cmsg_len   = CMSG_LEN(sizeof(from)),
                                        .cmsg_level = IPPROTO_IP,
                                        .cmsg_type  = IP_PKTINFO}};
    struct msghdr message = {.msg_name       = &to,
                             .msg_namelen    = sizeof(to),
                             .msg_iov        = iov,
                             .msg_iovlen     = TORUSCTL_ARRAY_SIZE(iov),
                             .msg_control    = &control,
                             .msg_controllen = sizeof(control)};

    memcpy(CMSG_DATA(&control.header), &from, sizeof(from));
    echo.icmp.checksum = torusctl_checksum(&echo, sizeof(echo));
    sendmsg(fd, &message, 0);
}

bool torusctl_echo_receive(int fd, uint32_t *tag_p)
{
    struct {
        struct iphdr ip; /* Without options, as the request was */
        torusctl_echo_t echo;
    } reply;
    ssize_t length;

    while ((length = recv(fd, &reply, sizeof(reply), 0)) >= 0) {
        /* A ping socket gets only its own replies, and no IP header. */
        if ((length == sizeof(reply)) && (reply.ip.version != IPVERSION)) {
            memcpy(tag_p, (char *)&reply + offsetof(torusctl_echo_t, tag),
                   sizeof(*tag_p));
            return true;
        }

        if ((length == sizeof(reply)) &&
            (reply.echo.icmp.type == ICMP_ECHOREPLY) &&
            (reply.echo.icmp.un.echo.id == (uint16_t)getpid())) {
            *tag_p = reply.echo.tag;
            return true;
        }
    }

    return false;
}
