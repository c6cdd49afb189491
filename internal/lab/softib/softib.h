/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * A simulated InfiniBand card with one port, for the lab's virtual machines.
 *
 * The kernel's Soft-RoCE driver, rxe, already implements InfiniBand's transport. These files replace only its
 * Ethernet and IP layer, and add what InfiniBand has in its place: a link with states, addressing by LID, and the
 * agents that answer a subnet manager. rxe's own files are compiled unchanged; Kbuild says how they are joined.
 */
#ifndef SOFTIB_H
#define SOFTIB_H

#include <linux/netdevice.h>
#include <rdma/ib_mad.h>
#include "rxe.h"

#define SOFTIB_ETHERTYPE 0x88b5 /* set aside by the IEEE for local experiments */
#define SOFTIB_PKEY_SLOTS 32
#define SOFTIB_GID_SLOTS 8
#define LID_FIRST_MULTICAST 0xc000
#define LID_PERMISSIVE 0xffff /* "whichever port gets this", for management before there are LIDs */

enum frame_kind {
	FRAME_HELLO, /* keeps the link up */
	FRAME_LOCAL, /* a packet that is addressed by LID alone */
	FRAME_GLOBAL, /* a packet whose global route header is filled in */
};

/* Stands between the Ethernet header and rxe's packet. Both ends are x86, so it has the processor's byte order. */
struct frame_header {
	u8 kind;
	u8 service_level;
	u16 training; /* see struct softib */
	u16 source_lid;
	u16 destination_lid;
	/* Always present, since rxe copies these 40 bytes into every datagram that it receives. */
	struct ib_grh grh;
};

struct traffic {
	atomic64_t packets;
	atomic64_t bytes;
};

struct softib {
	struct rxe_dev rxe; /* first, as ib_alloc_device requires. Its ndev is the cable */
	struct packet_type listener;
	struct delayed_work hello_timer;
	unsigned long last_heard; /* in jiffies */
	struct traffic sent, received;
	u32 qp0_index; /* in rxe's pool of queue pairs */

	spinlock_t lock; /* guards the port's attributes and all that follows */
	/* An end takes a new number whenever it trains its link, which tells the other end to start again too. */
	u16 training, peer_training;
	u8 times_down;
	struct ib_port_info assigned; /* as the subnet manager last wrote it */
	__be16 pkeys[SOFTIB_PKEY_SLOTS];
};

static inline struct softib *softib_of(struct ib_device *device)
{
	return container_of(device, struct softib, rxe.ib_dev);
}

static inline struct ib_port_attr *port_of(struct softib *card)
{
	return &card->rxe.port.attr;
}

/* faults.c */
extern bool cable_pulled;
extern ushort symbol_errors;
u8 active_width(void);

/* cable.c */
struct net_device *cable_claim(void);
void cable_listen(struct softib *card);
void cable_release(struct softib *card);
struct sk_buff *cable_new_frame(struct softib *card, u32 packet_size);
void cable_send(struct softib *card, struct sk_buff *frame);

/* link.c */
void link_start(struct softib *card);
void link_stop(struct softib *card);
void link_hear_hello(struct softib *card, u16 peer_training);
void link_retrain(struct softib *card, bool disable);
void port_announce(struct softib *card, enum ib_event_type what);

/* addresses.c */
void port_gid(struct softib *card, int slot, union ib_gid *gid);

/* packets.c */
void packet_arrive(struct softib *card, struct sk_buff *frame);

/* The agents fill in a reply's data, and return its status. */
u16 subnet_agent_answer(struct softib *card, const struct ib_smp *request, void *reply);
u16 performance_agent_answer(struct softib *card, const struct ib_mad_hdr *request, void *reply);

#endif
