/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "nameplate.h"

#include "wire.h"
#include "wait.h"

#include <string.h>

#define TORUSCTL_NAMEPLATE_NETWORK   0xffff5400u
#define TORUSCTL_NAMEPLATE_BASE      16u
#define TORUSCTL_NAMEPLATE_NODE_BITS 16
#define TORUSCTL_NAMEPLATE_ALL_READ  ((1u << TORUSCTL_NAMEPLATE_DIGITS) - 1)

/* Enough to read through a cable that loses a tenth of its frames. */
#define TORUSCTL_NAMEPLATE_ROUNDS  6
#define TORUSCTL_NAMEPLATE_WAIT_MS 50


typedef struct {
    uint64_t number;
    unsigned digits_read; /* A bit for each */
} torusctl_nameplate_reading_t;


static uint32_t torusctl_nameplate_spell(unsigned digit, unsigned value)
{
    return TORUSCTL_NAMEPLATE_NETWORK + (digit * TORUSCTL_NAMEPLATE_BASE) +
           value;
}

uint32_t torusctl_nameplate_address(const torus_membership_t *membership,
                                    unsigned digit)
{
    uint64_t number = (membership->file_id << TORUSCTL_NAMEPLATE_NODE_BITS) |
                      membership->node;

    return torusctl_nameplate_spell(digit, (number >> (4 * digit)) %
                                                   TORUSCTL_NAMEPLATE_BASE);
}

static void torusctl_nameplate_ask(int fd, const torusctl_link_t *link,
                                   unsigned digits_read)
{
    unsigned digit, value;

    for (digit = 0; digit < TORUSCTL_NAMEPLATE_DIGITS; ++digit) {
        for (value = 0; !(digits_read & (1u << digit)) &&
                        (value < TORUSCTL_NAMEPLATE_BASE);
             ++value) {
            torusctl_arp_ask(fd, link, torusctl_nameplate_spell(digit, value));
        }
    }
}

/* Returns false for an address that is no digit. */
static bool torusctl_nameplate_note(torusctl_nameplate_reading_t *reading,
                                    uint32_t address)
{
    uint32_t digit = (address - TORUSCTL_NAMEPLATE_NETWORK) /
                     TORUSCTL_NAMEPLATE_BASE;

    if (digit >= TORUSCTL_NAMEPLATE_DIGITS) {
        return false;
    }

    reading->number |= (uint64_t)(address % TORUSCTL_NAMEPLATE_BASE)
                       << (4 * digit);
    reading->digits_read |= 1u << digit;
    return true;
}

void torusctl_nameplate_read(int fd, const torus_membership_t *membership,
                             const torusctl_link_t *link, unsigned expected,
                             torusctl_nameplate_t *plate)
{
    uint32_t plain = torus_membership_plain_address(membership, expected);
    torusctl_nameplate_reading_t reading = {0};
    struct sockaddr_ll from;
    uint64_t deadline;
    uint32_t address;
    unsigned round;

    *plate = (torusctl_nameplate_t){0};
    for (round = 0; (round < TORUSCTL_NAMEPLATE_ROUNDS) && !plate->is_legible;
         ++round) {
        torusctl_arp_ask(fd, link, plain);
        torusctl_nameplate_ask(fd, link, reading.digits_read);

        deadline = torusctl_now_ms() + TORUSCTL_NAMEPLATE_WAIT_MS;
        while (!plate->is_legible && torusctl_await(fd, deadline)) {
            if (torusctl_arp_receive(fd, &address, &from) &&
                (from.sll_ifindex == link->index) &&
                (torusctl_nameplate_note(&reading, address) ||
                 (address == plain))) {
                plate->is_alive   = true;
                plate->is_legible = reading.digits_read ==
                                    TORUSCTL_NAMEPLATE_ALL_READ;
                memcpy(plate->address, from.sll_addr, ETH_ALEN);
            }
        }
    }

    plate->node      = (uint16_t)reading.number;
    plate->same_file = (reading.number >> TORUSCTL_NAMEPLATE_NODE_BITS) ==
                       (uint32_t)membership->file_id;
}
