import pytest
from hypothesis import given
from hypothesis import strategies as st

from desktop_agent.documents.content import Content, Section
from desktop_agent.memory.index import Index, IndexLost, Writer
from desktop_agent.memory.passages import passages
from desktop_agent.memory.records import Record
from tests.support.documents import prose

SENTENCES = {
    "销售": "第三季度的销售报告已经完成。",
    "会議は何時ですか": "明日の会議は午後三時からです。",
    "보고서": "분기 보고서를 제출했습니다.",
    "ประชุม": "พรุ่งนี้มีการประชุมตอนบ่าย",
    "CAFE creme": "Un café crème, merci.",
    "strasse": "Die Straße ist gesperrt.",
    "ОТЧЕТ": "Годовой отчёт готов.",
    "كتاب": "هذا كِتَاب جديد",
    "किताब": "यह किताब नई है",
    "Who was running?": "The keeper runs daily.",
    "parse_config": "def parse_config(path):",
    "What is the insurance rate for submarines?": "Submarines are insured at four percent.",
    'NEAR(" OR * col:': "A col is a mountain pass.",
}


def store(index, document, source, texts):
    sections = [Section(text, f"page {n}", n) for n, text in enumerate(texts, 1)]
    with index.connect() as db:
        writer = Writer(db)
        writer.begin(document, source, 1)
        for passage in passages(document, Content(sections), len):
            writer.add(passage, "name")
        writer.end(Record(document))
        writer.flush()


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    index = Index(tmp_path_factory.mktemp("index"))
    store(index, 1, 1, [f"{prose(n, 5)}\n{s}" for n, s in enumerate(SENTENCES.values())])
    store(index, 2, 2, [prose(n, 8) for n in range(60)])
    return index


@pytest.mark.parametrize("question", SENTENCES)
def test_the_best_passage_comes_first_in_any_script(index, question):
    assert SENTENCES[question] in index.search([1, 2], question, 3)[0].text


def test_only_the_documents_asked_for_are_searched(index):
    assert index.search([2], "submarines", 3) == []


def test_a_page_can_be_asked_for_by_number(index):
    assert index.search([2], "What is on page 41?", 3)[0].page == 41


@given(st.text() | st.text('"*^:()-+ AND NOT{}\0\u0301字'))
def test_no_question_is_query_syntax(index, question):
    assert len(index.search([1], question, 3)) <= 3


def test_a_new_version_replaces_the_old(tmp_path):
    index = Index(tmp_path)
    store(index, 1, 7, ["café walrus"])
    store(index, 2, 7, ["penguin"])
    assert index.search([2], "cafe walrus", 3) == []
    with pytest.raises(IndexLost):
        index.text(1)
