/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "frame_ring.h"
#include "socket.h"

#include <base/thread.h>

#include <linux/filter.h>
#include <sys/epoll.h>
#include <sys/mman.h>

#define TORUS_FRAME_RING_SIZE \
    ((size_t)TORUS_FRAME_CELLS * TORUS_FRAME_CELL_SIZE)

/* The kernel allocates in these: whole pages on any machine. */
#define TORUS_FRAME_BLOCK_SIZE 65536


/* Every ring of the node is offered every frame. */
static int torus_frame_ring_filter(const torus_frame_ring_t *ring)
{
    uint32_t addr = ring->addr.node | ((uint32_t)ring->addr.slot << 16);
    struct sock_filter code[] = {BPF_STMT(BPF_LD | BPF_W | BPF_LEN, 0),
                                 BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K,
                                          sizeof(torus_frame_header_t), 0, 3),
                                 BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
                                 BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K,
                                          ntohl(addr), 0, 1),
                                 BPF_STMT(BPF_RET | BPF_K,
                                          TORUS_FRAME_CELL_SIZE),
                                 BPF_STMT(BPF_RET | BPF_K, 0)};
    struct sock_fprog program = {sizeof(code) / sizeof(*code), code};

    return setsockopt(ring->fd, SOL_SOCKET, SO_ATTACH_FILTER, &program,
                      sizeof(program));
}

/* If anything fails, the ring never opens, and UDP carries everything. */
static void *torus_frame_ring_set_up(void *arg)
{
    struct tpacket_req layout = {.tp_block_size = TORUS_FRAME_BLOCK_SIZE,
                                 .tp_block_nr   = TORUS_FRAME_RING_SIZE /
                                                TORUS_FRAME_BLOCK_SIZE,
                                 .tp_frame_size = TORUS_FRAME_CELL_SIZE,
                                 .tp_frame_nr   = TORUS_FRAME_CELLS};
    struct sockaddr_ll ports  = {.sll_family   = AF_PACKET,
                                 .sll_protocol = htons(TORUS_FRAME_ETHERTYPE)};
    struct epoll_event event  = {.events = EPOLLIN};
    torus_frame_ring_t *ring  = arg;
    char *cells;

    if (torus_socket_set(ring->fd, SOL_PACKET, PACKET_VERSION, TPACKET_V2) ||
        torus_frame_ring_filter(ring) ||
        setsockopt(ring->fd, SOL_PACKET, PACKET_RX_RING, &layout,
                   sizeof(layout))) {
        return NULL;
    }

    cells = mmap(NULL, TORUS_FRAME_RING_SIZE, PROT_READ | PROT_WRITE,
                 MAP_SHARED, ring->fd, 0);
    if (cells == MAP_FAILED) {
        return NULL;
    }

    /* A child's mapping would keep the socket alive */
    if (madvise(cells, TORUS_FRAME_RING_SIZE, MADV_DONTFORK) ||
        bind(ring->fd, (struct sockaddr *)&ports, sizeof(ports)) ||
        epoll_ctl(ring->epoll_fd, EPOLL_CTL_ADD, ring->fd, &event)) {
        munmap(cells, TORUS_FRAME_RING_SIZE);
        return NULL;
    }

    atomic_store_explicit(&ring->cells, cells, memory_order_release);
    return NULL;
}

bool torus_frame_ring_open(torus_frame_ring_t *ring, torus_nic_addr_t addr,
                           int epoll_fd)
{
    ring->addr     = addr;
    ring->epoll_fd = epoll_fd;
    ring->fd = socket(AF_PACKET, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (ring->fd < 0) {
        return false;
    }

    if (torus_thread_create(&ring->opener, torus_frame_ring_set_up, ring,
                            "torus-frames") != 0) {
        close(ring->fd);
        return false;
    }

    return true;
}

void torus_frame_ring_close(torus_frame_ring_t *ring)
{
    pthread_join(ring->opener, NULL);
    if (torus_frame_ring_is_open(ring)) {
        munmap(ring->cells, TORUS_FRAME_RING_SIZE);
    }

    close(ring->fd);
}

static struct tpacket2_hdr *torus_frame_ring_cell(torus_frame_ring_t *ring,
                                                  size_t index)
{
    char *cells = atomic_load_explicit(&ring->cells, memory_order_relaxed);

    return (void *)(cells +
                    ((index % TORUS_FRAME_CELLS) * TORUS_FRAME_CELL_SIZE));
}

static _Atomic uint32_t *torus_frame_status(struct tpacket2_hdr *cell)
{
    return (_Atomic uint32_t *)&cell->tp_status;
}

void torus_frame_ring_release(torus_frame_ring_t *ring)
{
    for (; ring->held > 0; --ring->held) {
        /* The kernel may refill a cell only after our last access */
        atomic_store_explicit(torus_frame_status(torus_frame_ring_cell(
                                      ring, ring->next - ring->held)),
                              TP_STATUS_KERNEL, memory_order_release);
    }
}

bool torus_frame_ring_read(torus_frame_ring_t *ring, torus_frame_t *frame)
{
    struct tpacket2_hdr *cell = torus_frame_ring_cell(ring, ring->next);

    /* The kernel sets the status after it has written the frame */
    if ((ring->held == TORUS_FRAME_CELLS) ||
        !(atomic_load_explicit(torus_frame_status(cell), memory_order_acquire) &
          TP_STATUS_USER)) {
        return false;
    }

    frame->source = (void *)((char *)cell + TPACKET_ALIGN(sizeof(*cell)));
    frame->header = (void *)((char *)cell + cell->tp_net);
    frame->length = cell->tp_snaplen - sizeof(*frame->header);
    ++ring->next;
    ++ring->held;
    return true;
}
