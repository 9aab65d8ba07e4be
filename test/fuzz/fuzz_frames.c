/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

/* Any Ethernet frames at the UDP driver's short cut, whose ring and system
 * calls are mocks here. */

#include "fuzz.h"

#include <base/clock.h>
#include <nic/udp/frame_ring.h>
#include <nic/udp/frames.h>

#include <stdarg.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Stands for every port: it is the one interface that is sure to exist. */
#define FUZZ_PORT "lo"

/* More than the driver sends before it opens its ring. */
#define FUZZ_WARM_UP 300

static fuzz_input_t fuzz_input;
static struct sockaddr_ll fuzz_sources[TORUS_FRAME_CELLS];
static void *fuzz_cells[TORUS_FRAME_CELLS];
static int fuzz_port;


/* fuzz.mk sends the driver's calls here, so that nothing is really sent. */
long fuzz_syscall(long number, ...)
{
    static char sent[TORUS_FRAME_CELL_SIZE];
    const struct sockaddr_ll *link;
    va_list arguments;
    const void *frame;

    va_start(arguments, number);
    if (number == SYS_capget) {
        va_arg(arguments, void *);
        *va_arg(arguments, uint32_t *) = UINT32_MAX;
    } else {
        va_arg(arguments, int);
        frame = va_arg(arguments, const void *);
        memcpy(sent, frame, va_arg(arguments, size_t));
        va_arg(arguments, int);
        link = va_arg(arguments, const struct sockaddr_ll *);
        fuzz_require(link->sll_ifindex == fuzz_port, "frames take only cables");
    }

    va_end(arguments);
    return 0;
}

bool torus_frame_ring_open(torus_frame_ring_t *ring, torus_nic_addr_t addr,
                           int epoll_fd)
{
    ring->cells = (char *)fuzz_cells;
    return true;
}

void torus_frame_ring_release(torus_frame_ring_t *ring)
{
    while (ring->held > 0) {
        free(fuzz_cells[--ring->held]);
    }
}

void torus_frame_ring_close(torus_frame_ring_t *ring)
{
    torus_frame_ring_release(ring);
}

/* The socket's filter passes whatever has a whole header. */
bool torus_frame_ring_read(torus_frame_ring_t *ring, torus_frame_t *frame)
{
    if ((ring->held == TORUS_FRAME_CELLS) || (fuzz_byte(&fuzz_input) < 64)) {
        return false;
    }

    fuzz_sources[ring->held].sll_ifindex = fuzz_port +
                                           (uint8_t)fuzz_slip(&fuzz_input);
    frame->source            = &fuzz_sources[ring->held];
    frame->length            = fuzz_size(&fuzz_input, 12);
    frame->header            = malloc(sizeof(*frame->header) + frame->length);
    *frame->header           = (torus_frame_header_t){.source_slot = fuzz_slip(
                                                              &fuzz_input),
                                                      .kind = fuzz_slip(&fuzz_input)};
    fuzz_cells[ring->held++] = frame->header;
    return true;
}

static void fuzz_send(torus_frames_t *frames, fuzz_input_t *input, uint64_t now)
{
    static char bytes[2 * TORUS_FRAME_CELL_SIZE];
    struct iovec iov        = {bytes, fuzz_size(input, 14)};
    torus_nic_burst_t burst = {.iov         = &iov,
                               .iovcnt      = 1,
                               .length      = iov.iov_len,
                               .packet_size = sizeof(bytes),
                               .leads       = true};

    burst.dest.node = 1 + fuzz_slip(input);
    burst.dest.slot = fuzz_slip(input);
    burst.plane     = (1 + fuzz_byte(input)) % TORUS_NIC_MAX_PATHS;
    torus_frames_send(frames, &burst, now);
}

static void fuzz_poll(torus_frames_t *frames, uint64_t now)
{
    torus_nic_event_t events[4];
    unsigned count = torus_frames_poll(frames, events, 4, now);

    while (count-- > 0) {
        memset(events[count].data, 0, events[count].length);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    torus_membership_t membership = {.shape = {1, {4, 1, 1}, {true}},
                                     .ports = {FUZZ_PORT, FUZZ_PORT}};
    fuzz_input_t zeros            = {data, 0};
    int socket                    = eventfd(0, EFD_CLOEXEC);
    uint64_t now                  = TORUS_SEC;
    torus_frames_t *frames;

    fuzz_input = (fuzz_input_t){data, size};
    fuzz_port  = (int)if_nametoindex(FUZZ_PORT);
    frames     = torus_frames_create(&membership,
                                     &(torus_nic_attr_t){.fd = socket});
    fuzz_require(frames != NULL, "the short cut opens");
    for (unsigned i = 0; i < FUZZ_WARM_UP; ++i) {
        fuzz_send(frames, &zeros, now);
    }

    while (fuzz_input.left > 0) {
        now += fuzz_size(&fuzz_input, 33);
        fuzz_poll(frames, now);
        fuzz_send(frames, &fuzz_input, now);
    }

    torus_frames_destroy(frames);
    close(socket);
    return 0;
}
