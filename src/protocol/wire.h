/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef TORUS_WIRE_H_
#define TORUS_WIRE_H_

/*
 * The fabric's packets, as docs/protocol.md specifies them: a header, then
 * ack_count acknowledgements, then length bytes of payload.
 */

#include <nic/torus_nic.h>

#include <assert.h>

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "The wire format is little-endian, and is read and written in place"
#endif

#define TORUS_WIRE_VERSION     1
#define TORUS_WIRE_WINDOW_UNIT 1024
#define TORUS_WIRE_TICK_USEC   16
#define TORUS_WIRE_ANY_PLANE   0xf
#define TORUS_WIRE_TAG_FACTOR  0x9e3779b97f4a7c15


typedef enum {
    TORUS_PACKET_DATA,    /* Numbered; carries bytes of the stream */
    TORUS_PACKET_PROBE,   /* Numbered; asks for an answer at once */
    TORUS_PACKET_ACK,     /* Carries only acknowledgements */
    TORUS_PACKET_SIZE,    /* Padded, to learn whether its size passes */
    TORUS_PACKET_KNOCK,   /* Sent to the vacant slot, to be refused */
    TORUS_PACKET_GOODBYE, /* The stream is complete and its sender leaves */
    TORUS_PACKET_CLOSED,  /* There is no such connection; never answered */
    TORUS_PACKET_LAST
} torus_packet_type_t;


enum {
    TORUS_PACKET_FLAG_ACK_NOW        = 1,
    TORUS_PACKET_FLAG_ACK_EVERYWHERE = 2 /* Answer this probe on every path */
};


typedef struct __attribute__((packed)) {
    uint64_t token;    /* The receiving interface's */
    uint64_t source;   /* The sending interface's token */
    uint64_t offset;   /* Of the payload in the stream */
    uint64_t consumed; /* Bytes delivered of the opposite stream */
    uint32_t number;   /* Counts the numbered packets of one plane */
    uint16_t source_node;
    uint16_t source_slot;
    uint16_t window; /* Room beyond consumed, in TORUS_WIRE_WINDOW_UNIT */
    uint16_t length;
    uint8_t type : 4;
    uint8_t version : 4;
    uint8_t plane : 4;
    uint8_t ack_plane : 4; /* On which the sender wants acknowledgements */
    uint8_t flags;
    uint8_t ack_count;
} torus_wire_header_t;


/* The latest run of consecutive packets to arrive on one plane. */
typedef struct __attribute__((packed)) {
    uint32_t first;
    uint32_t last;
    uint16_t delay; /* Microseconds since the last one came */
    uint16_t size;  /* The longest SIZE packet since the previous report */
    uint8_t plane;
    uint8_t has_run;  /* Zero until a numbered packet has come */
    uint16_t arrival; /* Of the last one, in wrapping ticks */
} torus_wire_ack_t;

/* On a reliable, ordered NIC: the header of a DATA packet that follows another
 * in its burst. The payload is the rest of the packet. */
typedef struct __attribute__((packed)) {
    uint64_t tag;    /* (token * TORUS_WIRE_TAG_FACTOR) ^ source */
    uint32_t offset; /* Its low half */
} torus_wire_sequel_t;


static_assert(sizeof(torus_wire_sequel_t) == 12, "wire format");
static_assert(sizeof(torus_wire_header_t) == 48, "wire format");
static_assert(sizeof(torus_wire_ack_t) == 16, "wire format");
static_assert(sizeof(torus_wire_header_t) <= TORUS_NIC_QUOTE_SIZE,
              "a refusal must quote the whole header");

#endif
