/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

/* The floors on the cable of bench/lib/mpi.sh's TCP lab, which loses nothing.
 */

#include "bare.h"

#include <arpa/inet.h>
#include <err.h>
#include <linux/if_packet.h>
#include <mpi.h>
#include <net/ethernet.h>
#include <net/if.h>
#include <netinet/udp.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

#define NETWORK   0xc0a84d00 /* 192.168.77.0 */
#define DATA_PORT 7400
#define PACKET    8972
#define BURST     (7 * PACKET)
#define BUFFER    (8 << 20)

#define FRAME_SIZE 2048
#define FRAMES     256

#define CHECK(_call) \
    if ((_call) < 0) { \
        err(1, #_call); \
    }

static int data_fd, credit_fd;
static size_t credit_size; /* A quarter of the window */
static char *frames;


static void set_option(int fd, int level, int option, int value)
{
    CHECK(setsockopt(fd, level, option, &value, sizeof(value)));
}

static int udp_connect(int rank, int port)
{
    struct sockaddr_in here  = {.sin_family = AF_INET, .sin_port = htons(port)};
    struct sockaddr_in there = here;
    int fd                   = socket(AF_INET, SOCK_DGRAM, 0);

    here.sin_addr.s_addr  = htonl(NETWORK + 1 + rank);
    there.sin_addr.s_addr = htonl(NETWORK + 1 + !rank);
    CHECK(bind(fd, (struct sockaddr *)&here, sizeof(here)));
    CHECK(connect(fd, (struct sockaddr *)&there, sizeof(there)));
    return fd;
}

static void udp_open(int rank)
{
    socklen_t length = sizeof(int);
    int granted;

    data_fd   = udp_connect(rank, DATA_PORT);
    credit_fd = udp_connect(rank, DATA_PORT + 1);
    set_option(data_fd, SOL_SOCKET, SO_RCVBUF, BUFFER);
    set_option(data_fd, SOL_SOCKET, SO_SNDBUF, BUFFER);
    set_option(data_fd, SOL_UDP, UDP_SEGMENT, PACKET);
    set_option(data_fd, SOL_UDP, UDP_GRO, 1);
    CHECK(getsockopt(data_fd, SOL_SOCKET, SO_RCVBUF, &granted, &length));
    credit_size = MIN(granted / 16, 256 << 10);
    MPI_Barrier(MPI_COMM_WORLD);
}

/* These are not through libc, whose cancellation points cost time. */
static long bare_send(int fd, const void *data, size_t length)
{
    return syscall(SYS_sendto, fd, data, length, 0, NULL, 0);
}

static long bare_receive(int fd, void *data, size_t length)
{
    return syscall(SYS_recvfrom, fd, data, length, MSG_DONTWAIT, NULL, NULL);
}

/* Straight from the outbox, and straight into the inbox. */
static void udp_transfer(char *outbox, char *inbox, size_t size, int sends,
                         int receives)
{
    static size_t unconfirmed, uncredited;
    size_t sent = 0, received = 0;
    long length;

    while ((sends > 0) || (receives > 0)) {
        if ((sends > 0) && (unconfirmed < (4 * credit_size))) {
            length = bare_send(data_fd, outbox + sent, MIN(BURST, size - sent));
            CHECK(length);
            unconfirmed += length;
            sent = (sent + length) % MAX(size, 1);
            sends -= (sent == 0);
        } else if ((sends > 0) && (bare_receive(credit_fd, NULL, 0) == 0)) {
            unconfirmed -= credit_size;
        }

        if ((receives > 0) && ((length = bare_receive(data_fd, inbox + received,
                                                      size - received)) >= 0)) {
            received = (received + length) % MAX(size, 1);
            receives -= (received == 0);
            for (uncredited += length; uncredited >= credit_size;
                 uncredited -= credit_size) {
                CHECK(bare_send(credit_fd, NULL, 0));
            }
        }
    }
}

static void frames_open(int rank)
{
    struct tpacket_req ring = {FRAMES * FRAME_SIZE, 1, FRAME_SIZE, FRAMES};
    struct sockaddr_ll port = {.sll_family   = AF_PACKET,
                               .sll_protocol = htons(ETH_P_802_EX1)};

    port.sll_ifindex = (int)if_nametoindex((rank == 0) ? "xp" : "xm");
    CHECK(data_fd = socket(AF_PACKET, SOCK_RAW, 0));
    set_option(data_fd, SOL_PACKET, PACKET_QDISC_BYPASS, 1);
    set_option(data_fd, SOL_PACKET, PACKET_VERSION, TPACKET_V2);
    CHECK(setsockopt(data_fd, SOL_PACKET, PACKET_RX_RING, &ring, sizeof(ring)));
    frames = mmap(NULL, ring.tp_block_size, PROT_READ | PROT_WRITE, MAP_SHARED,
                  data_fd, 0);
    if (frames == MAP_FAILED) {
        err(1, "mmap");
    }

    CHECK(bind(data_fd, (struct sockaddr *)&port, sizeof(port)));
    MPI_Barrier(MPI_COMM_WORLD);
}

/* One short message at a time. */
static void frames_transfer(char *outbox, char *inbox, size_t size, int sends,
                            int receives)
{
    static struct {
        struct ether_header header;
        char payload[FRAME_SIZE / 2];
    } frame = {.header.ether_dhost = {0xff, 0xff, 0xff, 0xff, 0xff, 0xff}};
    static size_t next;
    struct tpacket2_hdr *slot = (void *)(frames + (next * FRAME_SIZE));
    _Atomic uint32_t *status  = (_Atomic uint32_t *)&slot->tp_status;

    if ((size > sizeof(frame.payload)) || ((sends + receives) != 1)) {
        errx(1, "frames carry one short message at a time");
    }

    if (sends > 0) {
        frame.header.ether_type = htons(ETH_P_802_EX1);
        memcpy(frame.payload, outbox, size);
        CHECK(bare_send(data_fd, &frame, sizeof(frame.header) + size));
        return;
    }

    /* The kernel writes the frame before its status, and only once it is free
     */
    while (!(atomic_load_explicit(status, memory_order_acquire) &
             TP_STATUS_USER)) {
    }
    memcpy(inbox, (char *)slot + slot->tp_net, size);
    atomic_store_explicit(status, TP_STATUS_KERNEL, memory_order_release);
    next = (next + 1) % FRAMES;
}

const bare_t bare_udp    = {"udp", udp_open, udp_transfer};
const bare_t bare_frames = {"frames", frames_open, frames_transfer};
