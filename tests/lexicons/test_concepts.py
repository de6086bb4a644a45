"""Medical concept matching with the built-in vocabulary and imported ones."""

import gzip

import pytest

from tests.helpers.projects import add_tweets
from tsa_desktop import TsaError, TweetFilter

SAMPLE_TEXT = "In France: type 2 diabetes and Heart Attacks, but the heart. Attack!"


def format_umls_row(concept, term, language="ENG", preferred=False, suppressed="N"):
    status = "P|L1|PF|S1|Y" if preferred else "S|L1|VO|S1|N"
    return f"{concept}|{language}|{status}|A1||||MSH|EN|D1|{term}|0|{suppressed}||\n"


MRCONSO = "".join(
    [
        format_umls_row("C0011860", "Diabetes, Type 2"),
        format_umls_row("C0011860", "Sugar", preferred=True),
        format_umls_row("C0011860", "the heart", language="FRE"),
        format_umls_row("C0011860", "attack", suppressed="O"),
        format_umls_row("C0011860", "but the"),
        format_umls_row("C0027051", "Infarct", preferred=True),
        format_umls_row("C0027051", "Heart attack (disorder)"),
    ]
)
MESH_XML = """<?xml version="1.0"?><DescriptorRecordSet>{}</DescriptorRecordSet>""".format(
    "".join(
        f"""<DescriptorRecord><DescriptorName><String>{name}</String></DescriptorName>
        <TreeNumberList><TreeNumber>{number}</TreeNumber></TreeNumberList><ConceptList><Concept>
        <TermList><Term><String>{term}</String></Term></TermList></Concept></ConceptList>
        </DescriptorRecord>"""
        for name, term, number in [
            ("Sugar", "Diabetes, Type 2", "C19.246"),
            ("Infarct", "Heart Attack", "C14.280"),
            ("France", "Corsica", "Z01.542"),
        ]
    )
)
VOCABULARY_FILES = {
    "MRCONSO.RRF": MRCONSO,
    "desc.xml": MESH_XML,
    "d.bin": "*NEWRECORD\nMH = Sugar\nENTRY = Diabetes, Type 2|T047|abc\nMN = C19.246\n\n"
    "*NEWRECORD\nMH = Infarct\nPRINT ENTRY = Heart Attack\nMN = C14.280\n\n"
    "*NEWRECORD\nMH = France\nMN = Z01.542\n",
    "own.csv": "Term,Concept\ntype 2 diabetes,Sugar\nheart attack,Infarct\n",
}


@pytest.fixture(autouse=True)
def isolated_home(tmp_path, monkeypatch):
    monkeypatch.setenv("TSA_HOME", str(tmp_path / "home"))


def import_and_match(project, path, content, text=SAMPLE_TEXT):
    """Install `content` as a vocabulary, and return the (words, concept) matches in `text`."""
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    name = project.add_vocabulary(path).name
    return [(mention.words, mention.concept) for mention in project.concepts_in(text, name)]


@pytest.mark.parametrize(
    ("text", "concepts"),
    [
        ("Flu, #Migraines and aspirin", ["influenza", "migraine", "aspirin"]),
        ("lung cancer", ["lung cancer"]),
        ("lung. Cancer", ["cancer"]),
        ("Covid-19 side-effects", ["COVID-19", "side effect"]),
        ("AIDS", ["AIDS"]),
        ("it aids a cold pile, DM me @flu", []),
    ],
)
def test_built_in_vocabulary_matches_concepts(project, text, concepts):
    assert [mention.concept for mention in project.concepts_in(text)] == concepts


@pytest.mark.parametrize("name", VOCABULARY_FILES)
def test_vocabulary_formats_import_english_medical_terms(project, tmp_path, name):
    expected = [("type 2 diabetes", "Sugar"), ("Heart Attacks", "Infarct")]
    assert import_and_match(project, tmp_path / name, VOCABULARY_FILES[name]) == expected
    assert (
        import_and_match(
            project, tmp_path / f"{name}.gz", gzip.compress(VOCABULARY_FILES[name].encode())
        )
        == expected
    )


@pytest.mark.parametrize(
    "content", ["Heart Attack;C14.280\nFrance;Z01.542\n", "Heart Attack\nrare thing\n"]
)
def test_vocabulary_imports_without_header(project, tmp_path, content):
    assert import_and_match(project, tmp_path / "list.txt", content) == [
        ("Heart Attacks", "Heart Attack")
    ]


def test_umls_semantic_types_exclude_non_medical_concepts(project, tmp_path):
    (tmp_path / "MRSTY.RRF").write_text("C0011860|T047|B2|Disease|AT1||\nC0027051|T083|A2|||\n")
    assert import_and_match(project, tmp_path / "MRCONSO.RRF", MRCONSO) == [
        ("type 2 diabetes", "Sugar")
    ]


def test_real_mesh_tree_matches_concepts(project, data_directory):
    name = project.add_vocabulary(data_directory / "terms" / "mesh-tree-numbers.tsv").name
    mentions = project.concepts_in("Fever and type 2 diabetes mellitus in France", name)
    assert [(mention.concept, mention.kind) for mention in mentions] == [
        ("Fever", "symptom"),
        ("Diabetes Mellitus, Type 2", "disease"),
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [(MRCONSO[:-30], "line 7"), (MESH_XML[:-30], "truncated"), ("term\n12\n", "no medical terms")],
)
def test_invalid_vocabulary_file_installs_nothing(project, tmp_path, content, message):
    with pytest.raises(TsaError, match=message):
        import_and_match(project, tmp_path / "terms.txt", content)
    assert not list((tmp_path / "home" / "data").iterdir())


def test_vocabulary_is_stored_outside_project_and_can_be_deleted(project, tmp_path):
    original_bytes = project.path.read_bytes()
    import_and_match(project, tmp_path / "MRCONSO.RRF", MRCONSO)
    assert [vocabulary.name for vocabulary in project.vocabularies()] == ["wordnet", "mrconso"]
    assert project.path.read_bytes() == original_bytes
    with pytest.raises(TsaError, match="cannot name"):
        project.add_vocabulary(tmp_path / "MRCONSO.RRF", "My/terms")
    project.delete_vocabulary("mrconso")
    with pytest.raises(TsaError, match="no vocabulary"):
        project.concepts("mrconso")


def test_concepts_count_once_per_non_excluded_tweet(project):
    add_tweets(project, ["flu, flu and influenza", "Flu", "flu", "fever", "a table", "asthma"])
    project.exclude(TweetFilter(search="asthma"))
    report = project.concepts()
    assert (report.tweets, report.mentioning) == (5, 4)
    assert [(count.concept, count.words, count.tweets) for count in report.concepts] == [
        ("influenza", "flu", 3),
        ("fever", "fever", 1),
    ]
