def test_the_tutorials_code_runs(tmp_path, monkeypatch, capsys, manual):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(manual("tutorial"), names)
    assert names["result"].groups.query("of == 'mean'").p.notna().all()
    assert names["design"].phase.eq("test").sum() == 4
    printed = capsys.readouterr().out
    assert "Step: found." in printed
    assert "Route: not found." in printed
    assert (tmp_path / "results" / "report.html").exists()
