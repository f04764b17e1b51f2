"""Words that a reply may well have without having read them anywhere. Only English and Korean are listed.

No word belongs here that would give something away alone, such as a name, an illness or a relative.
"""

from core.domain.words import tokenize

EVERYDAY_TERMS = frozenset(
    tokenize(
        """actually already always another anything around ask back bad best better big bit come day done even ever
        every feel find fine first get give glad good great hello help hey hi hope keep last let little long look lot
        make many maybe much need never new next nice ok okay one please pretty quite really right see something soon
        sorry sound start still sure take tell thank thing think time today tomorrow try way week well yes yesterday
        off totally wow yourself ourselves An Can Do He So 000
        그리고 그런데 그냥 그래서 하지만 오늘 내일 어제 정말 진짜 너무 안녕하세요 감사합니다 고마워요 저는 제가
        어떻게 어때요 어떤 있습니다 했습니다 입니다 있어요 했어요 해요 이에요 예요 에서 에는 으로 까지 부터 처럼 보다
        주세요 보세요 하고 하는 하면 하지 해서 해야 하게 하기 해도 있는 있을까요 있고 없어요 없는 않는 않아요 않고
        좋아요 좋을까요 좋은 같아요 같은 싶어요 싶은 나요 네요 가요 게요 려고 는데 인데 었어 았어 였어 셨어 것이"""
    )
)
"""Greetings, fillers and Korean endings, which never show where a text got its words."""

COMMON_TERMS = frozenset(
    tokenize(
        """two three four five six seven eight nine ten half second minute hour morning afternoon evening night tonight
        weekend month year date early late later ago often usually sometimes ahead away almost enough most mostly less
        least few each else far near under without together instead rather since though probably definitely especially
        everything everyone anyone someone nothing people place part kind type side end point case fact idea reason
        question answer problem issue example number list word line page step level rate result change choice option
        plan goal project team group company business customer user meeting message email information detail home house
        room world life story experience moment stuff food water dinner lunch breakfast book app cost price
        add agree allow become begin believe bring build buy check choose consider continue cook create cut decide
        drink eat explain finish fix focus follow forget grow happen hear hold include learn leave listen meet mean mind
        miss offer open pay pick play prepare put reach read recommend review run seem send set share show sit speak
        spend stand stay stop suggest support talk test turn understand update wait walk watch wish wonder write
        able amazing awesome beautiful busy clear close cool different easy excited free full fun happy hard high
        important interesting large low main old perfect possible quick quickly ready real short simple small special
        strong true whole wonderful wrong
        추천 시작 방법 확인 사용 생각 필요 준비 정리 문제 질문 부탁 알려 시간 하루 아침 점심 저녁 오전 오후 주말 요일
        이번 다음 지난 요즘 지금 먼저 다시 많이 조금 자주 함께 정도 사람 음식 회사 회의 이름 하나 보고"""
    )
)
"""Frequent words, which show where a text got them only together with another word of the same message."""
