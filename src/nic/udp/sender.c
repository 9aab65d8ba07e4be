/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "sender.h"
#include "socket.h"

#include <base/clock.h>
#include <base/iov.h>

#include <linux/errqueue.h>
#include <netinet/ip_icmp.h>
#include <netinet/udp.h>
#include <string.h>
#include <sys/syscall.h>

/* A connected socket hears no refusal from other peers, so it first waits for
 * those that may be on their way. */
#define TORUS_SENDER_CONNECT_DELAY (5 * TORUS_MSEC)

/* Up to this size, our copying the pieces is quicker than the kernel's. */
#define TORUS_SENDER_FLAT_MAX 2048

/* Another program may take the port between our two binds, but not often. */
#define TORUS_SENDER_BIND_ATTEMPTS 8


/* Only a port that was asked for by number survives a disconnect. A new one
 * could move the flow to another queue of a NIC, and reorder it. */
static int torus_sender_bind(struct sockaddr_in source)
{
    int attempt, fd = -1;

    for (attempt = 0; (fd < 0) && (attempt < TORUS_SENDER_BIND_ATTEMPTS);
         ++attempt) {
        source.sin_port = 0;
        fd              = torus_socket_open(&source, SO_SNDBUF);
        if (fd < 0) {
            break;
        }

        close(fd);
        fd = torus_socket_open(&source, SO_SNDBUF);
    }

    return fd;
}

int torus_sender_open(torus_sender_t *sender, struct sockaddr_in source)
{
    int fd = torus_sender_bind(source);

    if (fd < 0) {
        return -1;
    }

    /* Never fragment, and leave finding each path's MTU to the protocol */
    if (torus_socket_set(fd, SOL_IP, IP_MTU_DISCOVER, IP_PMTUDISC_PROBE) ||
        torus_socket_set(fd, SOL_IP, IP_RECVERR, 1)) {
        return torus_socket_abandon(fd);
    }

    *sender = (torus_sender_t){.fd = fd};
    return 0;
}

void torus_sender_close(torus_sender_t *sender)
{
    close(sender->fd);
}

static void torus_sender_aim(torus_sender_t *sender,
                             const struct sockaddr_in *dest, uint64_t now)
{
    static const struct sockaddr nowhere = {.sa_family = AF_UNSPEC};

    if ((dest->sin_addr.s_addr != sender->dest.sin_addr.s_addr) ||
        (dest->sin_port != sender->dest.sin_port)) {
        if (sender->connected) {
            (void)connect(sender->fd, &nowhere, sizeof(nowhere));
        }

        sender->connected   = false;
        sender->dest        = *dest;
        sender->connect_due = now + TORUS_SENDER_CONNECT_DELAY;
    } else if (!sender->connected && (now >= sender->connect_due)) {
        sender->connected   = connect(sender->fd, (const struct sockaddr *)dest,
                                      sizeof(*dest)) == 0;
        sender->connect_due = now + TORUS_SENDER_CONNECT_DELAY;
    }
}

/* Not through libc, where a thread could be cancelled holding our lock. */
static long torus_sender_write(int fd, const struct msghdr *message)
{
    if ((message->msg_iovlen != 1) || (message->msg_controllen > 0)) {
        return syscall(SYS_sendmsg, fd, message, 0);
    }

    return syscall(SYS_sendto, fd, message->msg_iov->iov_base,
                   message->msg_iov->iov_len, 0, message->msg_name,
                   message->msg_namelen);
}

/* Sends one datagram, which the kernel cuts every segment bytes unless 0. */
static int torus_sender_send_datagram(int fd, struct msghdr *message,
                                      uint16_t segment)
{
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(segment))] = {0};
    struct cmsghdr *header;
    int attempt;

    message->msg_control    = (segment > 0) ? control : NULL;
    message->msg_controllen = (segment > 0) ? sizeof(control) : 0;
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
        if (torus_sender_write(fd, message) >= 0) {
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
static int torus_sender_send_singly(int fd, struct msghdr message,
                                    const torus_nic_burst_t *burst)
{
    struct iovec pieces[burst->iovcnt];
    struct iovec rest = burst->iov[0];
    size_t offset, size, left;
    unsigned next = 1;
    int error;

    message.msg_iov = pieces;
    for (offset = 0; offset < burst->length; offset += burst->packet_size) {
        left = burst->length - offset;
        left = (left < burst->packet_size) ? left : burst->packet_size;
        for (message.msg_iovlen = 0; left > 0; left -= size) {
            if (rest.iov_len == 0) {
                rest = burst->iov[next++];
            }

            size = (rest.iov_len < left) ? rest.iov_len : left;
            pieces[message.msg_iovlen++] = (struct iovec){rest.iov_base, size};
            rest = (struct iovec){(char *)rest.iov_base + size,
                                  rest.iov_len - size};
        }

        error = torus_sender_send_datagram(fd, &message, 0);
        if (error != 0) {
            return (offset == 0) ? error : 0;
        }
    }

    return 0;
}

int torus_sender_send(torus_sender_t *sender, const struct sockaddr_in *dest,
                      const torus_nic_burst_t *burst, uint64_t now)
{
    struct msghdr message = {.msg_iov    = (struct iovec *)burst->iov,
                             .msg_iovlen = burst->iovcnt};
    char buffer[TORUS_SENDER_FLAT_MAX];
    struct iovec flat = {buffer, burst->length};
    int error;

    torus_sender_aim(sender, dest, now);
    if (!sender->connected) {
        message.msg_name    = &sender->dest;
        message.msg_namelen = sizeof(sender->dest);
    }

    if (burst->length <= sizeof(buffer)) {
        torus_iov_join(buffer, burst->iov, burst->iovcnt);
        message.msg_iov    = &flat;
        message.msg_iovlen = 1;
    }

    if (burst->length <= burst->packet_size) {
        return torus_sender_send_datagram(sender->fd, &message, 0);
    }

    if (!sender->cannot_segment) {
        error = torus_sender_send_datagram(sender->fd, &message,
                                           burst->packet_size);
        if (error != -EIO) {
            /* Older kernels say this of a segment longer than the MTU */
            return (error == -EINVAL) ? -EMSGSIZE : error;
        }

        sender->cannot_segment = true;
    }

    return torus_sender_send_singly(sender->fd, message, burst);
}

static bool torus_sender_is_refusal(struct msghdr *message)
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

bool torus_sender_read_refusal(torus_sender_t *sender, struct iovec *quote,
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
        length  = recvmsg(sender->fd, &message, MSG_ERRQUEUE);
    } while ((length >= 0) && !torus_sender_is_refusal(&message));

    *event = (torus_nic_event_t){.type   = TORUS_NIC_EVENT_REFUSED,
                                 .data   = quote->iov_base,
                                 .length = length};
    return length >= 0;
}
