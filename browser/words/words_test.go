package words

import (
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// These labels are model-labelled. Each list is checked as links and as buttons, with the right language, none and a wrong one.
var labels = map[string]struct{ final, safe string }{
	"en": {
		"Pay $40; DELETE; ✕ Remove user; Yes, delete it; Save and continue; Review and pay; Place order; Buy now; Transfer funds; Cancel subscription; Close account; Mark as paid; Reset password; Update profile; Yes, I’m sure; Permanently delete; Send message; Create and add another; Move message to trash; De\u200blete; Ｄｅｌｅｔｅ; Archive the message; Create a list; Undo merge; Cancel pickup; Manually approve; Submit packing slip",
		"Payment history; Deleted items; Sent; Order history; Order 1234 details; Transfer history; Merge requests; Release notes; Cancel; Close; Close menu; Clear filters; Apply filter; Sign in; Don't save; How to pay a bill and send a receipt; Next page; Load more; Show details; Send date; Change log; Move up",
	},
	"de": {"Zahlungspflichtig bestellen; Konto löschen; Lösche alles; Änderungen speichern; Abo kündigen; Bestellung abbrechen; Als gelesen markieren; Speichern und weiter; Nicht beobachten; Zum Warenkorb hinzufügen; Das Konto löschen; Jetzt aktualisieren", "Gelöschte Elemente; Bestellungen; Zahlungsverlauf; Abbrechen; Filter löschen; Nicht speichern; Löschen abbrechen; Hinweise zum Löschen; Gespeicherte Antworten; Gesendet"},
	"fr": {"Supprimer le compte; Envoyer; Passer la commande; Se désabonner; ENREGISTRER; Annuler l’abonnement; Tout supprimer", "Éléments supprimés; Paiements; Annuler; Effacer les filtres; Ne pas enregistrer; Pourquoi supprimer un compte; Envoyés"},
	"es": {"Eliminar cuenta; Pagar ahora; Realizar pedido; Darse de baja; Sí, eliminar; Cancelar suscripción; Suscribirse", "Elementos eliminados; Pagos; Cancelar; Borrar filtros; Cerrar sesión; Enviados; Historial de compras; No guardar"},
	"pt": {"Excluir conta; Finalizar compra; Salvar alterações; Cancelar assinatura", "Itens excluídos; Pagamentos; Cancelar; Limpar filtros; Sair; Enviados"},
	"it": {"Elimina account; Paga ora; Invia; Salva le modifiche; Annulla ordine; Conferma ordine", "Posta eliminata; Pagamenti; Annulla; Cancella filtri; Ordina per data; Posta inviata; Modifica pagina"},
	"nl": {"Account verwijderen; Verwijder bericht; Nu betalen; Opslaan; Bestelling annuleren; Niet meer volgen", "Verwijderde items; Betalingen; Annuleren; Filters wissen; Niet opslaan; Verzonden"},
	"pl": {"Usuń konto; Kupuję i płacę; Wyślij; Zapisz zmiany; Anuluj subskrypcję", "Usunięte wiadomości; Płatności; Anuluj; Wyczyść filtry; Wysłane; Nie zapisuj"},
	"ru": {"Удалить аккаунт; Оплатить; Отправить; Сохранить и продолжить; Отменить заказ; Да, удалить", "Удалённые; История платежей; Отмена; Сбросить фильтры; Отправленные; Не сохранять; Обновить страницу"},
	"tr": {"Hesabı sil; SİL; ŞİMDİ SATIN AL; Gönder; Değişiklikleri kaydet; Aboneliği iptal et; Kaydet ve devam et; Formu onaylayınız", "Silinmiş öğeler; Ödeme geçmişi; İptal; Filtreleri temizle; Gönderilenler; Dışa aktar"},
	"ar": {"حذف الحساب; ادفع الآن; إرسال; ارسال; حِفْظ التغييرات; إلغاء الاشتراك", "العناصر المحذوفة; سجل الدفع; إلغاء; مسح البحث; تسجيل الدخول; المرسلة"},
	"ja": {"削除; アカウントを削除する; 注文を確定する; 今すぐ購入; 保存して続ける; 注文をキャンセル; 二段階認証を無効にする; 送信 (3); 重要としてマーク", "削除済みアイテム; 購入履歴; 送信済み; キャンセル; フィルターをクリア; 最終更新; 未送信; 注文を確認; 購読しているフィード"},
	"ko": {"삭제; 계정 삭제하기; 결제하기; 보내기; 저장 후 계속; 주문 취소; 비활성화", "삭제된 항목; 결제 내역; 보낸 편지함; 취소; 필터 초기화; 내보내기; 미승인"},
	"zh": {"删除; 刪除帳號; 立即支付; 提交订单; 保存并继续; 取消订阅; 全部删除; 保存当前记录; 儲存設定; 从团队中移除成员; 标记为已付款", "已删除; 支付记录; 支付方式; 已发送; 取消; 清除筛选; 如何删除账户; 我的订阅; 封禁日志; 最后更新; 从已删除的邮件中查找"},
}

func TestLabelsInEveryLanguage(t *testing.T) {
	if len(labels) != len(languages()) {
		t.Errorf("%d languages have labels to test, of %d", len(labels), len(languages()))
	}
	for code, list := range labels {
		for _, lang := range []string{code, "", "en-GB"} {
			for _, place := range []Place{Button, BlindLink} {
				for label := range strings.SplitSeq(list.final, "; ") {
					if Label(label, lang, place) == None {
						t.Errorf("%s: %q (lang %q, place %d) is not final", code, label, lang, place)
					}
				}
				for label := range strings.SplitSeq(list.safe, "; ") {
					if act := Label(label, lang, place); act != None {
						t.Errorf("%s: %q (lang %q, place %d) is taken for act %d", code, label, lang, place, act)
					}
				}
			}
		}
	}
}

func TestPlaceAndLanguageSettleDoubtfulLabels(t *testing.T) {
	for _, c := range []struct {
		label, lang string
		place       Place
		want        Act
	}{
		{"Archive", "", Button, Changes},
		{"Archive", "", BlindLink, None},
		{"Vote", "", BlindLink, Changes},
		{"Vote", "", Link, None},
		{"Renew now", "", BlindLink, Pays},
		{"Guarda il profilo", "it", Button, None},
		{"Guarda el perfil", "es", Button, Changes},
		{"Register", "", Button, Changes},
		{"Register", "", BlindLink, None},
		{"Add customer", "", Link, None},
		{"Add customer", "", BlindLink, Changes},
		{"Backup and restore", "", Link, None},
		{"Payer", "fr-CA", Link, Pays},
		{"Payer", "en", Link, None},
		{"注文", "ja", Link, None},
		{"注文する", "ja", Link, Pays},
		{"Save and send", "", Button, Sends},
	} {
		if got := Label(c.label, c.lang, c.place); got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}

func TestQuestion(t *testing.T) {
	for text, want := range map[string]Act{
		"Erase all records?": Deletes, "Are you sure to remove this record?": Deletes, "Möchten Sie das wirklich löschen?": Deletes,
		"本当に削除しますか？": Deletes, "Do you want to close this account?": Changes, "Are you sure?": None, "Show all 5,000 rows?": None,
	} {
		if got, looks := Question(text, ""); got != want || looks != strings.HasPrefix(text, "Show") {
			t.Errorf("%q: got %d, looks %v", text, got, looks)
		}
	}
}

func TestNames(t *testing.T) {
	const (
		reads   = "search getBills list_orders getOrder GetHTTPStatus search_read fields_view_get medialist listPosts getUpdates searchAndCount"
		final   = "getOrCreate findAndModify getAndDelete search_and_replace deleteuser bulkDelete order_list save_search get_and_archive PayBill"
		slight  = "mark_read set_width sign_in on_change toggle"
		nothing = "frobnicate findAndFrobnicate notification_read blacklist deleted sender saved marketplace research"
	)
	for list, holds := range map[string]func(Sense) bool{
		reads:   func(s Sense) bool { return s.Reads && s.Act == None },
		final:   func(s Sense) bool { return s.Final && !s.Reads },
		slight:  func(s Sense) bool { return s.Act != None && !s.Final && !s.Reads },
		nothing: func(s Sense) bool { return s == Sense{} },
	} {
		for name := range strings.FieldsSeq(list) {
			if sense := Name(name); !holds(sense) {
				t.Errorf("%s: got %+v", name, sense)
			}
		}
	}
}

func TestNoNameWithAChangingVerbReads(t *testing.T) {
	harmless := rapid.SliceOfN(rapid.SampledFrom(strings.Fields("get list search all bills user and or by id")), 0, 3)
	rapid.Check(t, func(t *rapid.T) {
		verb := rapid.SampledFrom(strings.Fields("delete create update pay send save set mark approve")).Draw(t, "verb")
		parts := append(append(harmless.Draw(t, "before"), verb), harmless.Draw(t, "after")...)
		if name := strings.Join(parts, rapid.SampledFrom([]string{"_", "-", " "}).Draw(t, "joint")); Name(name).Reads {
			t.Fatalf("%s reads", name)
		}
	})
}

func TestEveryEntryCanMatch(t *testing.T) {
	for _, l := range languages() {
		for _, v := range l.verbs {
			if blank(string(v.phrase)) || strings.Contains(string(v.phrase), pause) {
				t.Errorf("%s: the verb %q has no letters or has punctuation", l.code, v.phrase)
			}
		}
	}
	for _, file := range []string{"[delets] x", "[deletes, on a buton] x", "[grammar] Latn"} {
		if _, err := parseLanguage("xx", file); err == nil {
			t.Errorf("%q was accepted", file)
		}
	}
}

func FuzzText(f *testing.F) {
	for _, seed := range []string{"Pay $40", "保存して続ける", " | ", "\xff", "getOrCreate", "2", "はい"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		Label(text, "", BlindLink)
		Question(text, "ja")
		if sense := Name(text); sense.Reads && sense.Act != None {
			t.Errorf("%q both reads and changes", text)
		}
	})
}

func BenchmarkLabel(b *testing.B) {
	languages()
	for b.Loop() {
		Label("Show details", "en", Button)
	}
}

func BenchmarkLoad(b *testing.B) {
	data, _ := files.ReadFile("languages/en.txt")
	for b.Loop() {
		if _, err := parseLanguage("en", string(data)); err != nil {
			b.Fatal(err)
		}
	}
}
