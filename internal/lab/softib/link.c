// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The link, as far as INIT. A subnet manager takes it from there.
 * A virtual cable always has a carrier, so each end sends hellos, and the link is up for as long as it hears them.
 */
#include <linux/pkt_sched.h>
#include "softib.h"

#define HELLO_INTERVAL (HZ / 2)
#define SILENCE_LIMIT (8 * HZ) /* an emulated peer can stall for seconds */

void port_announce(struct softib *card, enum ib_event_type what)
{
	struct ib_event event = { .device = &card->rxe.ib_dev, .event = what, .element.port_num = 1 };

	ib_dispatch_event(&event);
}

static bool is_disabled(struct softib *card)
{
	return port_of(card)->phys_state == IB_PORT_PHYS_STATE_DISABLED;
}

static void go_down(struct softib *card)
{
	struct ib_port_attr *port = port_of(card);

	port->phys_state = IB_PORT_PHYS_STATE_POLLING;
	if (port->state != IB_PORT_DOWN) {
		port->state = IB_PORT_DOWN;
		card->times_down++;
		port_announce(card, IB_EVENT_PORT_ERR);
	}
}

/* Takes the link down at both ends. Unless it is disabled, it comes back to INIT. The caller holds the lock. */
void link_retrain(struct softib *card, bool disable)
{
	card->training++;
	go_down(card);
	if (disable)
		port_of(card)->phys_state = IB_PORT_PHYS_STATE_DISABLED;
}

void link_hear_hello(struct softib *card, u16 peer_training)
{
	struct ib_port_attr *port = port_of(card);

	spin_lock_bh(&card->lock);
	if (!is_disabled(card)) {
		if (peer_training != card->peer_training)
			go_down(card);
		port->phys_state = IB_PORT_PHYS_STATE_LINK_UP;
		if (port->state == IB_PORT_DOWN)
			port->state = IB_PORT_INIT;
	}
	card->peer_training = peer_training;
	spin_unlock_bh(&card->lock);
}

static void send_hello(struct softib *card)
{
	struct sk_buff *frame = cable_new_frame(card, 0);
	struct frame_header *header;

	if (!frame)
		return;
	header = (void *)frame->data;
	header->kind = FRAME_HELLO;
	header->training = card->training;
	frame->priority = TC_PRIO_CONTROL;
	cable_send(card, frame);
}

static void on_timer(struct work_struct *timer)
{
	struct softib *card = container_of(to_delayed_work(timer), struct softib, hello_timer);
	bool enabled;

	spin_lock_bh(&card->lock);
	enabled = !is_disabled(card);
	if (enabled && cable_pulled)
		link_retrain(card, false);
	else if (enabled && time_is_before_jiffies(card->last_heard + SILENCE_LIMIT))
		go_down(card);
	spin_unlock_bh(&card->lock);

	if (enabled && !cable_pulled)
		send_hello(card);
	schedule_delayed_work(&card->hello_timer, HELLO_INTERVAL);
}

void link_start(struct softib *card)
{
	card->training = get_random_u16(); /* so that the peer notices a quick reboot */
	card->last_heard = jiffies;
	INIT_DELAYED_WORK(&card->hello_timer, on_timer);
	schedule_delayed_work(&card->hello_timer, 0);
}

void link_stop(struct softib *card)
{
	if (card->hello_timer.work.func)
		cancel_delayed_work_sync(&card->hello_timer);
}
