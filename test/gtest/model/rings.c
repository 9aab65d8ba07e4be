/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

/* The real code of src/local, between a writer and a reader of one ring. */

#include "atomics.h"

#include <sys/mman.h>
#include <unistd.h>

/* There is one ring, whose contents are the checker's. */
#define munmap(_address, _length) ((void)(_length))
#define close(_fd)                ((void)0)

// NOLINTBEGIN(bugprone-suspicious-include): it is compiled with other atomics
#include <local/link.c>
#include <local/local.c>
#include <local/ring.c>
// NOLINTEND(bugprone-suspicious-include)

/* Four of these fill the ring, and three of those most of its first lap. */
#define LONG_RECORD   60000
#define MIDDLE_RECORD 8000

/* Where in a payload the next lap's second header may come. */
#define DECOY_WORD 3

enum {
    WRITER,
    READER
};

static struct {
    torus_local_t local;
    torus_link_t link;
    uint64_t records;
    bool sleeps;
} sides[2];

static bool bells[2];
static _Alignas(
        torus_ring_t) char memory[sizeof(torus_ring_t) + TORUS_RING_MIN_SIZE];


int torus_shared_create(const char *name, size_t length)
{
    return 0;
}

void *torus_shared_map(int fd, void *address, size_t *length_p)
{
    *length_p = sizeof(memory);
    return memory;
}

size_t torus_machine_ring_size(void)
{
    return TORUS_RING_MIN_SIZE;
}

void torus_machine_place_near(void *address, size_t length)
{
}

int torus_post_open(torus_post_t *post, uint64_t name)
{
    return 0;
}

void torus_post_close(torus_post_t *post)
{
}

int torus_post_send(uint64_t name, const torus_letter_t *letter, int fd)
{
    return torus_link_accept(&sides[name].link, fd);
}

bool torus_post_collect(torus_post_t *post, torus_letter_reader_t reader,
                        void *arg)
{
    return true;
}

bool torus_post_is_vacant(uint64_t name)
{
    return false;
}

void torus_post_ring_bell(const torus_post_t *post, uint64_t name,
                          torus_bell_t bell)
{
    bells[name] = true;
}

/* Two words stand for the payload. The second would pass for a header one lap
 * later. */
static bool write_record(size_t length)
{
    torus_link_t *link = &sides[WRITER].link;
    uint64_t *payload  = torus_link_reserve(link, length);
    uint64_t decoy = link->writer.head + TORUS_RING_ALIGN + TORUS_RING_MIN_SIZE;

    if (payload == NULL) {
        return false;
    }

    model_write(payload, ++sides[WRITER].records);
    if (length > (DECOY_WORD * sizeof(*payload))) {
        model_write(payload + DECOY_WORD, (uint64_t)torus_ring_stamp(decoy)
                                                  << 32);
    }

    torus_link_commit(link, torus_tag(0, length));
    return true;
}

static void read_record(torus_link_t *link, torus_tag_t tag, void *payload)
{
    model_require((torus_tag_length(tag) > 0) &&
                          (model_read(payload) == ++sides[READER].records),
                  "records come once, whole and in order");
}

static void poll_once(void)
{
    torus_local_poll(&sides[READER].local, read_record);
}

static void poll_thrice(void)
{
    poll_once();
    poll_once();
    poll_once();
}

static void write_short(void)
{
    write_record(sizeof(uint64_t));
}

static void write_three_short(void)
{
    write_short();
    write_short();
    write_short();
}

static void write_three_long(void)
{
    for (int i = 0; i < 3; ++i) {
        write_record(LONG_RECORD);
    }
}

/* The room that it asks for and does not use makes the ring start again. */
static void jump_and_write(void)
{
    torus_link_reserve(&sides[WRITER].link, 2UL * MIDDLE_RECORD);
    write_short();
    write_short();
}

static void try_to_sleep_for_record(void)
{
    bool recheck = false;

    sides[READER].sleeps = torus_local_arm(&sides[READER].local, &recheck) &&
                           !recheck;
}

static void try_to_sleep_for_room(void)
{
    bool recheck = false;

    sides[WRITER].sleeps = torus_local_arm(&sides[WRITER].local, &recheck) &&
                           !write_record(LONG_RECORD);
}

static void start_empty(void)
{
    memset(sides, 0, sizeof(sides));
    memset(bells, 0, sizeof(bells));
    for (int side = WRITER; side <= READER; ++side) {
        torus_local_init(&sides[side].local, NULL, side, side, 0);
        torus_link_init(&sides[side].link, &sides[side].local, !side, !side);
    }

    torus_link_reserve(&sides[WRITER].link, 0);
}

static void start_full(void)
{
    start_empty();
    while (write_record(LONG_RECORD)) {
    }
}

static void start_late_in_the_lap(void)
{
    start_empty();
    for (int i = 0; i < 3; ++i) {
        write_record(MIDDLE_RECORD);
    }
    poll_once();
}

static void start_dozing(void)
{
    start_empty();
    try_to_sleep_for_record();
    write_short();
    poll_once();
    bells[READER] = false;
}

static void expect_no_loss(void)
{
    poll_thrice();
    model_require(sides[READER].records == sides[WRITER].records,
                  "every record arrives");
    for (int side = WRITER; side <= READER; ++side) {
        model_require(!sides[side].sleeps || bells[side], "a sleeper is woken");
    }
}

const model_scenario_t model_ring_scenarios[] = {
        {"first records",
         start_empty,
         {write_three_short, poll_thrice},
         expect_no_loss},
        {"room is reused",
         start_full,
         {write_three_long, poll_thrice},
         expect_no_loss},
        {"a jump onto old payloads",
         start_late_in_the_lap,
         {jump_and_write, poll_thrice},
         expect_no_loss},
        {"the reader sleeps",
         start_dozing,
         {write_short, try_to_sleep_for_record},
         expect_no_loss},
        {"the writer sleeps",
         start_full,
         {try_to_sleep_for_room, poll_once},
         expect_no_loss},
        {NULL}};
