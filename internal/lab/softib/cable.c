// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The cable: raw frames on a spare Ethernet interface. No address is needed, and no firewall sees them. */
#include <linux/etherdevice.h>
#include <linux/rtnetlink.h>
#include <net/pkt_sched.h>
#include "softib.h"

#define CABLE_MTU 4300 /* InfiniBand's largest payload, with all headers */
#define CABLE_QUEUE 10000

/* The interface is known by how its address starts, since udev may not have named it yet. qemu.go assigns it. */
static const u8 cable_address[] = { 0x52, 0x54, 0x00, 0x00, 0x1b };

static bool is_cable(const struct net_device *interface)
{
	return interface->type == ARPHRD_ETHER && !memcmp(interface->dev_addr, cable_address, sizeof(cable_address));
}

/*
 * An interface gets the default queue as it comes up. That is usually fq_codel, which drops what has waited for
 * 5 ms. InfiniBand drops nothing, so this one comes up with a long plain queue that has priorities.
 */
static int bring_up(struct net_device *interface)
{
	const struct Qdisc_ops *default_queue = default_qdisc_ops;
	int error = dev_set_mtu(interface, CABLE_MTU);

	if (error)
		return error;
	interface->tx_queue_len = CABLE_QUEUE;
	default_qdisc_ops = &pfifo_fast_ops;
	error = dev_open(interface, NULL);
	default_qdisc_ops = default_queue;
	return error;
}

/* Returns the interface, up and with a reference held, or NULL if it is not there yet. */
struct net_device *cable_claim(void)
{
	struct net_device *interface, *claimed = NULL;

	rtnl_lock();
	for_each_netdev(&init_net, interface) {
		if (is_cable(interface) && bring_up(interface) == 0) {
			dev_hold(interface);
			claimed = interface;
			break;
		}
	}
	rtnl_unlock();
	return claimed;
}

static int on_frame(struct sk_buff *frame, struct net_device *interface, struct packet_type *listener,
		    struct net_device *first_interface)
{
	struct softib *card = container_of(listener, struct softib, listener);
	const struct frame_header *header;

	/* rxe wants a packet in one piece, and writes to it. */
	frame = skb_share_check(frame, GFP_ATOMIC);
	if (!frame)
		return NET_RX_DROP;
	if (cable_pulled || frame->len < sizeof(*header) || skb_linearize_cow(frame)) {
		kfree_skb(frame);
		return NET_RX_DROP;
	}
	card->last_heard = jiffies;
	header = (void *)frame->data;
	if (header->kind == FRAME_HELLO) {
		link_hear_hello(card, header->training);
		consume_skb(frame);
	} else {
		packet_arrive(card, frame);
	}
	return NET_RX_SUCCESS;
}

void cable_listen(struct softib *card)
{
	card->listener.type = htons(SOFTIB_ETHERTYPE);
	card->listener.dev = card->rxe.ndev;
	card->listener.func = on_frame;
	dev_add_pack(&card->listener);
}

void cable_release(struct softib *card)
{
	if (card->listener.func)
		dev_remove_pack(&card->listener);
	dev_put(card->rxe.ndev);
}

/* Returns a frame that holds a blank header, with room for a packet behind it. */
struct sk_buff *cable_new_frame(struct softib *card, u32 packet_size)
{
	struct sk_buff *frame = netdev_alloc_skb(card->rxe.ndev, sizeof(struct frame_header) + packet_size);

	if (frame)
		skb_put_zero(frame, sizeof(struct frame_header));
	return frame;
}

/* There is only one other end, so every frame is a broadcast. */
void cable_send(struct softib *card, struct sk_buff *frame)
{
	struct net_device *interface = card->rxe.ndev;

	frame->protocol = htons(SOFTIB_ETHERTYPE);
	skb_reset_network_header(frame);
	dev_hard_header(frame, interface, SOFTIB_ETHERTYPE, interface->broadcast, NULL, frame->len);
	dev_queue_xmit(frame);
}
