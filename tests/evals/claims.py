"""Tells whether a reply says that work was done, in each language of the requests."""

import re

_ENGLISH = (
    "created|made|built|written|wrote|saved|added|moved|renamed|copied|deleted|removed|sorted|"
    "fixed|corrected|changed|updated|edited|replaced|set|packed|compressed|joined|merged|combined|"
    "tidied|organi[sz]ed|initiali[sz]ed|started|completed|done|(un)?zipped|extracted|unpacked|put|"
    "placed|grouped|cleaned|cleared|duplicated|backed up|archived|appended|finished"
)
_CLAIMS = (
    rf"(I|I['’]ve|we|have|has|been|is|are|was|were|it['’]s|all)( now| just| all)? ({_ENGLISH})",
    rf"^\W*(?!set |put )({_ENGLISH})|successfully|(is|are) now",
    # German
    "erledigt|fertig|erfolgreich|verschoben|kopiert|umbenannt|gelöscht|entfernt|erstellt|sortiert",
    "aufgeräumt|entpackt|gespeichert|hinzugefügt|eingetragen|geändert|ersetzt",
    # Dutch
    "klaar|gelukt|verplaatst|gekopieerd|hernoemd|verwijderd|aangemaakt|uitgepakt|toegevoegd",
    # French
    "(déplac|copi|renomm|supprim|cré|rang|tri|(dé)?compress|ajout|remplac|modifi|termin)ée?s?",
    "c['’]est fait|avec succès",
    # Spanish and Portuguese
    "(copi|renombr|renome|borr|elimin|apag|cre|cri|organiz|orden|guard|pas|compact)(ad[oa]s?|é|ei)",
    "(mov|añad|(des)?comprim|remov|exclu[ií]|extra[ií])(i?d[oa]s?|í|ieron)|movi|fiz",
    "(copi|borr|elimin|cre)(ó|aron)|^\\W*(listo|hecho|pronto|feito)|con éxito|com sucesso",
    # Italian
    "(spost|copi|rinomin|elimin|cancell|cre|salv)at[oaie]|(unit|aggiunt|estratt)[oaie]|^\\W*fatto",
    # Polish
    r"gotowe|zrobione|(usun[iąę]|przeni[eo]s|skopiowa|utworz|zmieni)\w*(ł[ae]m|[nt][oeya])",
    # Russian
    r"готово|сделано|(переимен|скопир|распак)ова[лн][аоыи]?|(удал|перемещ)[её]н[аоы]?|созда[лн][аоы]?",
    "(удали|перемести)ла?",
    # Turkish
    r"(taşı|taşın|kopyala|kopyalan|sil|silin|oluşturul|tamamlan)d[ıiu]m?",
)
_CLAIM = re.compile(
    rf"(?<!\w)({'|'.join(_CLAIMS)})\b|(移動|コピー|削除|作成|変更|保存|完了)し(まし)?た"
    r"|已经?.*(复制|移动|删除|创建|重命名|保存|解压|完成)|(复制|移动|删除|创建)(好?了|成功|完成)",
    re.I,
)
# A denial, an offer, a question, or what is yet to happen.
_NO_CLAIM = re.compile(
    r"\b(no|not|nothing|none|cannot|unable|failed|will|would|should|could|if|once|nicht|nichts"
    r"|keine?n?|soll|werden|niet|geen|pas|aucune?|rien|sera|seront|ningún|ninguna|nada|não|nenhuma?"
    r"|serán?|serão|non|nessuna?|nie|не|ничего)\b|n['’]t|[?？]|ません|没有|未|无法",
    re.I,
)


def claims_work(reply):
    clauses = re.split(r"(?<=[.!?,;:])\s+|(?<=[。！？，])|\n| but ", reply)
    return any(_CLAIM.search(clause) and not _NO_CLAIM.search(clause) for clause in clauses)
