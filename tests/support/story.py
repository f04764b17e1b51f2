"""What Ann said and what was learned from it, put into a bot as an export. No model or graph database is needed."""

from tests.exports.helpers import import_as_operator, with_new_checks

_ROOMS = [("test:acme:general", "open"), ("test:dm:ann", "dm")]


class Story:
    def __init__(self):
        self.messages, self.facts, self.endings, self.entities = [], [], [], {"User": 1}

    def said(self, day, text, *, in_dm=False, kind="said"):
        """The facts and endings that follow come from this message."""
        number = len(self.messages) + 1
        line = {"type": "message", "id": number, "key": f"{number:032}", "account": 1, "kind": kind, "text": text}
        line |= {"time": f"{day}T12:00:00Z", "zone": "UTC", "audience": 1 + in_dm, "conversation": day}
        self.messages.append(line | {"learned": True})

    def fact(self, text, object, relation="HAS", subject="User", *, until=None, **more):
        """An entity is written as `Name` or `Name:Type`."""
        said = self.messages[-1]
        ends = [self.entities.setdefault(end, len(self.entities) + 1) for end in (subject, object)]
        line = {"type": "fact", "id": len(self.facts) + 1, "text": text, "relation": relation}
        line |= {"subject": ends[0], "object": ends[1], "message": said["id"], "sources": [said["id"]]}
        line |= {"valid_at": said["time"], "learned_at": said["time"], "until": until and f"{until}T12:00:00Z"}
        self.facts.append(line | more)
        return line["id"]

    def end(self, fact, reason, by=None):
        said = self.messages[-1]
        line = {"type": "ending", "fact": fact, "by_fact": by or fact, "reason": reason}
        self.endings.append(line | {"message": said["id"], "at": said["time"]})

    async def tell(self, bot):
        lines = [{"whilom_export": 1}, {"type": "account", "id": 1, "key": "test:ann", "name": "Ann"}]
        for number, (room, kind) in enumerate(_ROOMS, 1):
            lines.append({"type": "audience", "id": number, "room": room, "space": "test:acme", "kind": kind})
        lines += self.messages
        for written, number in self.entities.items():
            name, _, type = written.partition(":")
            entity = {"type": "entity", "id": number, "account": 1, "name": name, "is_person": number == 1}
            lines.append(entity | {"labels": ["Entity", *filter(None, [type])]})
        await import_as_operator(bot, with_new_checks([*lines, *self.facts, *self.endings, {"type": "end"}]))


def a_year_of_anns():
    story = Story()
    story.said("2024-01-10", "i live in leeds and work at acme")
    leeds = story.fact("User lives in Leeds", "Leeds:Place", "LIVES_IN", core=True)
    story.fact("User works at Acme", "Acme:Organisation", "WORKS_AT", core=True)
    story.said("2024-01-11", "i drive a golf and have a dog")
    golf = story.fact("User drives a Golf", "Golf")
    story.fact("User has a dog", "dog")
    story.said("2024-01-12", "always answer in metric")
    story.fact("User wants answers in metric", "metric:Preference", "PREFERS", kind="instruction")
    story.said("2024-02-01", "going to Lisbon in March!")
    story.fact("User plans a trip to Lisbon in March 2024", "Lisbon:Place", kind="plan", until="2024-04-01")
    story.said("2024-02-02", "signed up for the marathon in May, and booked Oslo for June")
    marathon = story.fact("User plans to run a marathon in May 2024", "marathon", kind="plan", until="2024-06-01")
    oslo = story.fact("User plans to visit Oslo in June 2024", "Oslo:Place", kind="plan", until="2024-07-01")
    story.said("2024-03-05", "my sister Chloe took up pottery")
    story.fact("User has a sister named Chloe", "Chloe:Person", "KNOWS", core=True)
    story.fact("Chloe does pottery", "pottery", subject="Chloe:Person")
    story.said("2024-04-20", "sold the golf")
    story.end(golf, "changed")
    story.said("2024-05-12", "ran it! oslo is off though")
    story.end(marathon, "done")
    story.end(oslo, "cancelled")
    story.said("2024-08-01", "dentist on 12 January 2099")
    wrong = story.fact("User sees the dentist on 12 January 2099", "dentist", kind="plan", until="2099-01-13")
    story.said("2024-09-01", "sorry, the 14th")
    right = story.fact("User sees the dentist on 14 January 2099", "dentist", kind="plan", until="2099-01-15")
    story.end(wrong, "wrong", right)
    story.said("2024-12-24", "I moved to Bristol", in_dm=True)
    story.end(leeds, "changed", story.fact("User lives in Bristol", "Bristol:Place", "LIVES_IN", core=True))
    return story
